"""The e-stop's topic and its reset service."""

import ctypes
from collections.abc import Callable
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.qos import QoSProfile
from rclpy.waitable import NumberOfEntities, Waitable
from std_msgs.msg import Bool

from planet_ros.config.interfaces import RESET_ESTOP
from planet_ros.control.estop import EStop
from planet_ros.nodes.base import BaseNode
from planet_ros.nodes.graph import fitting, unconnected

DEPTH = 100  # a press must not be pushed out by the releases after it
KIND = "std_msgs/msg/Bool"


class EStopTopic:
    """Calls `changed` as soon as the e-stop latches or is reset."""

    def __init__(self, node: BaseNode, estop: EStop, changed: Callable[[], None]) -> None:
        self.node, self.estop, self.changed = node, estop, changed
        self.profiles: list[QoSProfile] = []
        self._subscribe(QoSProfile(depth=DEPTH))
        node.serve(RESET_ESTOP, self._reset)

    def discover(self) -> str:
        """Subscribe as new publishers need. Returns why the e-stop would not be heard, if so."""
        offers = self.node.get_publishers_info_by_topic(self.estop.topic)
        # No one profile hears both a best-effort publisher and the past of a latched one.
        for offer in offers:
            if offer.topic_type != KIND:
                return (
                    f"{offer.node_name} publishes {offer.topic_type} on {self.estop.topic}; an "
                    f"e-stop must be a {KIND}"
                )
            if (qos := fitting([offer], DEPTH)) not in self.profiles:
                self._subscribe(qos)
        if offers or not self.node.config.safety.estop_topic:
            return ""
        return unconnected(self.node, self.estop.topic, [KIND], "safety.estop_topic")

    def _subscribe(self, qos: QoSProfile) -> None:
        self.profiles.append(qos)
        self.node.add_waitable(_BoolsByPublisher(self.node, self.estop.topic, qos, self._hear))

    def _hear(self, publisher: str, pressed: bool, sent: float, sequence: int) -> None:
        latched = self.estop.latched
        self.estop.hear(publisher, pressed, sent, sequence)
        if self.estop.latched != latched:
            self.changed()
        self.estop.store()

    def _reset(self) -> str:
        offers = self.node.get_publishers_info_by_topic(self.estop.topic)
        self.estop.reset({bytes(offer.endpoint_gid).hex() for offer in offers})
        self.changed()
        return "the e-stop is reset, and the controller can be activated"


class _MessageInfo(ctypes.Structure):
    """`rmw_message_info_t`, with room to spare."""

    _fields_ = (
        ("source_timestamp", ctypes.c_int64),
        ("received_timestamp", ctypes.c_int64),
        ("publication_sequence_number", ctypes.c_int64),  # -1 if there are none
        ("reception_sequence_number", ctypes.c_int64),
        ("implementation", ctypes.c_char_p),
        ("publisher_gid", ctypes.c_uint8 * 16),
        ("spare", ctypes.c_uint8 * 64),
    )


class _BoolsByPublisher(Waitable):
    """A subscription that says who sent each Bool. Up to Kilted rclpy does not, but rcl does."""

    def __init__(
        self, node: BaseNode, topic: str, qos: QoSProfile, hear: Callable[..., None]
    ) -> None:
        super().__init__(node.default_callback_group)
        self.hear, self.index = hear, 0
        self.subscription = node.subscribe_without_callback(Bool, topic, qos)
        self.rcl_take = ctypes.PyDLL(rclpy_implementation.__file__).rcl_take

    def __enter__(self) -> None:
        self.subscription.handle.__enter__()

    def __exit__(self, *error: object) -> None:
        self.subscription.handle.__exit__(*error)

    def get_num_entities(self) -> NumberOfEntities:
        return NumberOfEntities(num_subs=1)

    def add_to_wait_set(self, wait_set: Any) -> None:
        self.index = wait_set.add_subscription(self.subscription.handle)

    def is_ready(self, wait_set: Any) -> bool:
        return bool(wait_set.is_ready("subscription", self.index))

    def take_data(self) -> list[tuple[str, bool, float, int]]:
        handle = ctypes.c_void_p(self.subscription.handle.pointer)
        value, info, taken = ctypes.c_bool(), _MessageInfo(), []
        while not self.rcl_take(handle, ctypes.byref(value), ctypes.byref(info), None):
            publisher, sequence = bytes(info.publisher_gid).hex(), info.publication_sequence_number
            taken.append((publisher, value.value, info.source_timestamp / 1e9, max(0, sequence)))
        return taken

    async def execute(self, taken: list[tuple[str, bool, float, int]]) -> None:
        for message in taken:
            self.hear(*message)
