"""The e-stop topic, and its latch."""

from collections.abc import Callable

from rclpy.qos import QoSProfile
from std_msgs.msg import Bool
from std_srvs.srv import Trigger

from planet_ros.config.interfaces import RESET_ESTOP
from planet_ros.nodes.base import Role
from planet_ros.nodes.graph import fitting

DEPTH = 100  # a press must not be pushed out by the releases after it


class EStop:
    def __init__(self, node: Role, on_press: Callable[[], None]) -> None:
        self.node, self.on_press = node, on_press
        self.topic = node.topic(node.config.safety.estop_topic)
        self.pressed = self.latched = False
        self.profiles: list[QoSProfile] = []
        self._subscribe(QoSProfile(depth=DEPTH))
        node.create_service(Trigger, RESET_ESTOP, self._reset)

    def discover(self) -> None:
        """No one profile hears both a best-effort publisher and the past of a latched one."""
        for offer in self.node.get_publishers_info_by_topic(self.topic):
            if (qos := fitting([offer], DEPTH)) not in self.profiles:
                self._subscribe(qos)

    def _subscribe(self, qos: QoSProfile) -> None:
        self.profiles.append(qos)
        self.node.create_subscription(Bool, self.topic, self._on_message, qos)

    def _on_message(self, message: Bool) -> None:
        self.pressed = message.data
        if self.pressed and not self.latched:
            self.latched = True
            self.on_press()

    def _reset(self, _: Trigger.Request, answer: Trigger.Response) -> Trigger.Response:
        self.latched = self.pressed
        answer.success = not self.pressed
        answer.message = (
            f"{self.topic} still says true; release the e-stop, or publish false"
            if self.pressed
            else "reset; the controller can be activated"
        )
        return answer

    @property
    def fault(self) -> str:
        service = f"{self.node.get_fully_qualified_name()}/reset_estop"
        return f"e-stop on {self.topic}; release it, and call {service}" * self.latched
