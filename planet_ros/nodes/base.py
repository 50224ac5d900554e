"""What every node shares: parameters from the schema, confined topics, diagnostics, a clean end."""

import array
import logging
import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from numpy.typing import NDArray
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.clock import Clock, ClockType
from rclpy.event_handler import SubscriptionEventCallbacks
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from planet_ros.config import Config
from planet_ros.config.interfaces import DIAGNOSTICS
from planet_ros.config.schema import SIM_NAMESPACE
from planet_ros.errors import PlanetError, one_line
from planet_ros.middleware import see_whole_graph
from planet_ros.nodes import parameters
from planet_ros.robot import records
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger("planet_ros")

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LOSSLESS = QoSProfile(depth=2000)  # reliable, with room for a reader that falls behind


class BaseNode(Node):
    """A node in a process of its own. Setting `done` ends it."""

    name: ClassVar[str]

    def __init__(self, done: threading.Event, launcher: int) -> None:
        super().__init__(self.name, automatically_declare_parameters_from_overrides=True)
        self.done, self.launcher = done, launcher
        self.resources = ExitStack()  # closed before ROS shuts down
        self.config = parameters.declare(self, self.reconfigure)
        self.reported = ""
        self.failure = ""  # why it has given up its work, while control goes on
        log.handlers, log.propagate = [_RosLog(self.get_logger())], False
        log.setLevel(logging.INFO)
        self.diagnostics = self.create_publisher(DiagnosticArray, self.topic(DIAGNOSTICS), 10)

    def start(self) -> None:
        """Create the node's entities."""

    def reconfigure(self, config: Config) -> None:
        """Take up a change to the live parameters."""
        self.config = config

    def fault(self) -> str:
        """What has stopped the robot, until a person acts."""
        return ""

    def status(self) -> tuple[str, dict[str, Any]]:
        """What is wrong, if anything, and figures for the diagnostics."""
        return "", {}

    @property
    def orphaned(self) -> bool:
        """Its launcher has died, so nobody is left to stop it."""
        return bool(self.config.run.token) and os.getppid() != self.launcher

    def topic(self, name: str) -> str:
        full = self.config.topic(name)
        remapped = self.resolve_topic_name(full)
        if self.config.sim.task and not remapped.startswith(f"{SIM_NAMESPACE}/"):
            raise PlanetError(f"a simulation may not use {remapped}; remove that remapping")
        return full

    def lock_folder(self) -> RunFolder:
        if not self.config.run.dir:
            raise PlanetError("the parameter run.dir is not set; give a run folder")
        folder = RunFolder(self.config.run.dir)
        self.resources.enter_context(folder.locked(self.name))
        return folder

    def peer(self, role: str) -> tuple[str, str]:
        """The name and namespace of one of the nodes that go with this one."""
        return role, self.get_namespace()

    def hears(self, publisher: Any, role: str) -> bool:
        """Whether a message would now get to that node."""
        readers = self.get_subscriptions_info_by_topic(publisher.topic_name)
        found = any((each.node_name, each.node_namespace) == self.peer(role) for each in readers)
        return found and publisher.get_subscription_count() > 0

    def reaches(self, publisher: Any, role: str) -> bool:
        """The same, if this launch has that node."""
        return role not in self.config.run.nodes or self.hears(publisher, role)

    def subscribe_without_callback(self, kind: Any, topic: str, qos: QoSProfile) -> Any:
        """The caller takes the messages. It has no QoS events, on which the executor would spin."""
        return self.create_subscription(
            kind,
            topic,
            lambda _: None,
            qos,
            callback_group=_NeverExecuted(),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )

    def serve(self, name: str, work: Callable[[], str]) -> None:
        """A Trigger service. `work` returns its answer, or refuses with a `PlanetError`."""

        def answer(_: Trigger.Request, __: Trigger.Response) -> Trigger.Response:
            try:
                return Trigger.Response(success=True, message=work())
            except (PlanetError, OSError) as error:
                return Trigger.Response(success=False, message=str(error))

        self.create_service(Trigger, name, answer)

    def every(self, seconds: float, callback: Callable[[], None]) -> None:
        """A timer that keeps going when simulated time does not."""
        self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def spin(self, executor: SingleThreadedExecutor) -> None:
        while not self.done.is_set():
            executor.spin_once(timeout_sec=0.1)

    def publish_diagnostics(self) -> None:
        if self.failure:
            fault, problem, figures = self.failure, "", dict[str, Any]()
        else:
            fault, (problem, figures) = self.fault(), self.status()
        figures["launch"] = " ".join(self.config.run.nodes)
        text = fault or problem
        if text and text != self.reported:
            log.log(logging.ERROR if fault else logging.WARNING, text)
        self.reported = text
        level = DiagnosticStatus.WARN if problem else DiagnosticStatus.OK
        status = DiagnosticStatus(
            level=DiagnosticStatus.ERROR if fault else level,
            name=self.get_fully_qualified_name(),
            hardware_id=self.config.sim.task or self.config.namespace or "robot",
            message=text or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self.diagnostics.publish(message)


class _NeverExecuted(ReentrantCallbackGroup):
    def can_execute(self, entity: Any) -> bool:
        return False


class _RosLog(logging.Handler):
    """Sends the log of the layers that know no ROS to the node's."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self.logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to the line that logs, so each needs its own.
        if record.levelno >= logging.ERROR:
            self.logger.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self.logger.warning(record.getMessage())
        else:
            self.logger.info(record.getMessage())


def image_message(pixels: NDArray[Any], stamp: int, frame_id: str = "") -> Image:
    height, width, _ = pixels.shape
    message = Image(height=height, width=width, encoding="rgb8", step=3 * width)
    message.header.frame_id = frame_id
    message.header.stamp.sec, message.header.stamp.nanosec = records.split_stamp(stamp)
    message.data = array.array("B", pixels.tobytes())  # bytes would be checked one by one
    return message


def bytes_message(data: bytes) -> UInt8MultiArray:
    return UInt8MultiArray(data=array.array("B", data))


def seconds_in_queue(info: dict[str, Any]) -> float:
    """How long ago the message of a callback arrived."""
    now = time.time_ns()
    return float(max(0, now - (info["received_timestamp"] or now)) / 1e9)


def run(node_class: type[BaseNode], done: threading.Event, launcher: int) -> None:
    """Run a node until `done`. ROS gets no signals, so the node can still publish as it ends."""
    see_whole_graph()
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = node_class(done, launcher)

        def each_second() -> None:
            node.publish_diagnostics()
            if node.orphaned:
                done.set()

        executor = SingleThreadedExecutor()
        executor.add_node(node)
        node.every(1.0, each_second)
        try:
            with node.resources:
                node.start()
                node.spin(executor)
        except (Exception, SystemExit) as error:
            if not node.config.expendable(node.name):
                raise
            _stay_and_explain(node, error)
        executor.shutdown()
        node.destroy_node()
    finally:
        rclpy.shutdown()


def _stay_and_explain(node: BaseNode, error: BaseException) -> None:
    """Control goes on without this node, which does nothing more but say why."""
    cause = str(error)
    if not isinstance(error, PlanetError):
        log.error("".join(traceback.format_exception(error)))
        cause = f"{type(error).__name__}: {one_line(error)}"
    node.failure = f"the {node.name} has stopped, and control goes on: {cause}"
    while not node.done.wait(1.0) and not node.orphaned:
        node.publish_diagnostics()
