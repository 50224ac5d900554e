"""What every node shares: parameters from the schema, confined topics, diagnostics, a clean end."""

import array
import logging
import os
import threading
from contextlib import ExitStack
from typing import Any, ClassVar

import rclpy
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from numpy.typing import NDArray
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import Image

from planet_ros.config import Config, build, flatten
from planet_ros.config.schema import SIM_NAMESPACE
from planet_ros.config.settings import fields
from planet_ros.errors import PlanetError
from planet_ros.robot import records
from planet_ros.run_folder import RunFolder

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LOSSLESS = QoSProfile(depth=2000)  # reliable, with room for a reader that falls behind


class Role(Node):
    """A node in a process of its own. Setting `done` ends it."""

    name: ClassVar[str]

    def __init__(self, done: threading.Event) -> None:
        super().__init__(self.name, automatically_declare_parameters_from_overrides=True)
        self.done = done
        self.resources = ExitStack()  # closed before ROS shuts down
        self.config = self._read_parameters()
        self.reported = ""
        logger = logging.getLogger("planet_ros")
        logger.handlers, logger.propagate = [_RosLog(self.get_logger())], False
        logger.setLevel(logging.INFO)
        self.diagnostics = self.create_publisher(DiagnosticArray, self.topic("/diagnostics"), 10)

    def start(self) -> None:
        """Create the node's entities."""

    def status(self) -> tuple[str, dict[str, Any]]:
        """What is wrong, if anything, and figures for the diagnostics."""
        return "", {}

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

    def reaches(self, publisher: Any, role: str) -> bool:
        """Whether a message would now get to that node, if this launch has one."""
        readers = self.get_subscriptions_info_by_topic(publisher.topic_name)
        found = any(reader.node_name == role for reader in readers)
        return role not in self.config.run.nodes or (
            found and publisher.get_subscription_count() > 0
        )

    def spin(self, executor: SingleThreadedExecutor) -> None:
        while not self.done.is_set():
            executor.spin_once(timeout_sec=0.1)

    def _read_parameters(self) -> Config:
        given = {
            name: parameter.value
            for name, parameter in self.get_parameters_by_prefix("").items()
            if name not in ("use_sim_time", "start_type_description_service")
            and not name.startswith("qos_overrides.")
        }
        config = build({"run.namespace": self.get_namespace()} | given)
        values = flatten(config)
        for name, field in fields():
            if name in given:
                self.undeclare_parameter(name)
            # ROS cannot tell the type of an empty list, so that stays unset.
            value = None if values[name] == [] else values[name]
            about = ParameterDescriptor(
                description=field.description, read_only=True, dynamic_typing=value is None
            )
            self.declare_parameter(name, value, about, ignore_override=True)
        return config

    def publish_diagnostics(self) -> None:
        problem, figures = self.status()
        if problem and problem != self.reported:
            self.get_logger().warning(problem)
        self.reported = problem
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problem else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            hardware_id=self.config.sim.task or self.config.namespace or "robot",
            message=problem or "ok",
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        message = DiagnosticArray(status=[status])
        message.header.stamp = self.get_clock().now().to_msg()
        self.diagnostics.publish(message)


class _RosLog(logging.Handler):
    """Sends the log of the layers that know no ROS to the node's."""

    def __init__(self, logger: Any) -> None:
        super().__init__()
        self.logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to the line that logs, so each needs its own.
        if record.levelno >= logging.WARNING:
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


def run(role: type[Role], done: threading.Event, launcher: int) -> None:
    """Run a node until `done`. ROS gets no signals, so the node can still publish as it ends."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = role(done)

        def each_second() -> None:
            node.publish_diagnostics()
            if node.config.run.token and os.getppid() != launcher:
                done.set()  # nobody is left to stop this node

        executor = SingleThreadedExecutor()
        with node.resources:
            node.start()
            node.create_timer(1.0, each_second)
            executor.add_node(node)
            node.spin(executor)
        executor.shutdown()
        node.destroy_node()
    finally:
        rclpy.shutdown()
