"""The controller: images in, commands out at a fixed rate, weights swapped as they come."""

import gc
import secrets
import sys
import time
from functools import partial
from typing import Any

import cv2
import torch
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray, UInt32

from planet_ros.config import Config, interfaces
from planet_ros.control.driver import Arrival, Driver
from planet_ros.control.inputs import Inputs
from planet_ros.control.pilot import Pilot
from planet_ros.control.priority import ask_for_priority
from planet_ros.control.realtime import RealTime
from planet_ros.control.swap import Swapper
from planet_ros.control.viewer import Viewer
from planet_ros.errors import PlanetError
from planet_ros.model.hardware import keep_freed_memory, planning_threads
from planet_ros.nodes.base import LATCHED, LOSSLESS, Role, image_message
from planet_ros.nodes.estop import EStop
from planet_ros.nodes.health import Health
from planet_ros.nodes.helper import Helper
from planet_ros.nodes.port import CommandPort
from planet_ros.nodes.senses import Senses
from planet_ros.nodes.swaps import Swaps
from planet_ros.robot.observation import Frame
from planet_ros.robot.records import SimTag, Step
from planet_ros.weights import Weights


class Controller(Role, LifecycleNode):
    """Configures itself. It activates itself only beside the bridge of its own launch."""

    name = "controller"

    def start(self) -> None:
        config = self.config
        if not config.action_size:
            raise PlanetError("the parameters describe no robot; set command.fields, low and high")
        self.simulated = bool(config.sim.task and config.run.token and "bridge" in config.run.nodes)
        if config.lockstep and not self.simulated:
            raise PlanetError("lockstep needs the bridge; start both with `planet run`")
        torch.set_num_threads(planning_threads(config))
        cv2.setNumThreads(1)
        sys.setswitchinterval(0.0005)  # the longest that the tick waits for the GIL

        self.loop: RealTime | None = None
        self.activation = 0  # a new number each time, and 0 while inactive
        self.halted = ""  # why it deactivated itself
        self.episode = 0
        self.announced: int | None = None
        self.health = Health(self)
        self.pilot = Pilot(config)
        self.swapper = Swapper(config, self.lock_folder(), self._wait_for_slack)
        self.swapper.start_from(Weights.read(config.run.model) if config.run.model else None)
        self.swapper.install(self.pilot)
        self._connect()
        self.resources.callback(self._deactivate)
        keep_freed_memory()  # or each swap would fault in new pages, with the GIL held
        gc.freeze()  # or a full collection walks all of torch, for longer than a tick
        self.resources.callback(gc.unfreeze)  # or triton lists its objects as leaked
        if not config.lockstep:  # kept waiting with the GIL, this thread would hold up the others
            ask_for_priority(1)

        self.trigger_configure()
        if self.simulated:
            self.trigger_activate()
        else:
            self.get_logger().info(f"inactive: {self._how_to_activate} starts it")

    def _connect(self) -> None:
        # The bridge's /clock moves once a frame, which is too coarse to tick by.
        paced = self.config.use_sim_time and not self.config.sim.task
        self.inputs = Inputs(self.config, self._ros_time if paced else time.monotonic)
        self.port = CommandPort(self, self.inputs)
        self.driver = Driver(self.config, self.pilot, self.inputs, self.port.send, self._send_step)
        self.senses = Senses(self, self.inputs, self._on_image)
        self.estop = EStop(self, lambda: self._halt(""))
        self.swaps = Swaps(self, self.swapper, self._check)
        self.viewer = Viewer(self.config, self.driver)
        self.resources.callback(self.viewer.board.close)
        helper = Helper(self, self.viewer.board, self.swaps.limit, self.swaps.on_weights)
        self.resources.callback(helper.close)
        publisher, subscribe, topic = self.create_publisher, self.create_subscription, self.topic
        self.frames = publisher(Image, topic(interfaces.FRAME), LOSSLESS)
        self.steps = publisher(Float64MultiArray, topic(interfaces.STEP), LOSSLESS)
        self.driving = publisher(Float64MultiArray, topic(interfaces.DRIVING), LATCHED)
        if self.config.watched:
            self.heartbeat = publisher(UInt32, topic(interfaces.HEARTBEAT), 1)
            subscribe(UInt32, topic(interfaces.TRIPPED), self._on_trip, LATCHED)
        if not self.simulated:
            subscribe(UInt32, topic(interfaces.EPISODE), self._on_episode, 10)
        self.every(0.1, self._check)

    def _ros_time(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    @property
    def _how_to_activate(self) -> str:
        return f"`ros2 lifecycle set {self.get_fully_qualified_name()} activate`"

    def reconfigure(self, config: Config) -> None:
        self.config = self.inputs.config = config
        self.pilot.config = config.control
        self.driver.limiter.configure(config)
        if self.loop:
            self.loop.config = config

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self.swapper.install(self.pilot)
        obstacle = self.estop.fault or self.unguarded()
        if not self.pilot.agent and not self.simulated:
            obstacle = "there is no model; give one with `model:=FILE`"
        if obstacle:
            self.get_logger().error(f"cannot activate: {obstacle}")
            return TransitionCallbackReturn.FAILURE
        self.activation, self.halted = 1 + secrets.randbits(31), ""
        if not self.config.lockstep:
            install = partial(self.swapper.install, self.pilot)
            self.loop = RealTime(self.config, self.driver, install, self.viewer.show, self._beat)
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._deactivate()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_deactivate

    def _LifecycleNodeMixin__change_state(self, transition_id: int) -> TransitionCallbackReturn:  # noqa: N802
        """Jazzy's rclpy ends the node on an impossible transition, such as a second `activate`."""
        if all(transition_id != each[0] for each in self._state_machine.available_transitions):
            return TransitionCallbackReturn.FAILURE
        return super()._LifecycleNodeMixin__change_state(transition_id)

    def _deactivate(self) -> None:
        if not self.activation:
            return
        loop, self.loop = self.loop, None
        if loop:
            loop.close()
            self.episode += loop.stops + 1
        else:
            self.driver.stop()
        self.port.flush()
        self.activation = 0
        if self.config.watched:
            self._beat()
            self.heartbeat.wait_for_all_acked(Duration(seconds=0.2))

    def _halt(self, cause: str) -> None:
        """Stop, and stay inactive until a person says otherwise."""
        if self.activation:
            self.halted = cause
            self.trigger_deactivate()
        self.publish_diagnostics()

    def _beat(self) -> None:
        if self.config.watched:
            self.heartbeat.publish(UInt32(data=self.activation))

    def unguarded(self) -> str:
        if not self.config.watched or self.hears(self.heartbeat, "watchdog"):
            return ""
        return "no watchdog is listening; start it, or set safety.watchdog to 0"

    def _on_trip(self, message: UInt32) -> None:
        if message.data == self.activation:
            self._halt("the watchdog heard no heartbeat; check this machine's load")

    def _on_image(self, message: Any) -> None:
        if not self.activation:
            return
        episode, last = self.episode + (self.loop.stops if self.loop else 0), False
        if self.simulated:
            tag = SimTag.unpack(message.header.frame_id)
            if not tag or tag.token != self.config.run.token:
                return
            episode, last = tag.episode, tag.last
        inputs = self.inputs
        arrival = Arrival(
            message, inputs.snapshot(), inputs.clock(), time.monotonic(), episode, last
        )
        if self.loop:
            self.loop.put(arrival)
        elif decision := self.driver.think(arrival):
            self.driver.act(decision)
            self.viewer.show()

    def _on_episode(self, message: UInt32) -> None:
        self.episode += 1

    def _wait_for_slack(self) -> None:
        if loop := self.loop:
            loop.wait_for_slack()

    def _check(self) -> None:
        self.estop.discover()
        self.senses.discover()
        if self.loop and self.loop.fault:
            self._halt(self.loop.fault)
        if not self.loop:
            self.swapper.install(self.pilot)
        if self.activation and self.announced != self.pilot.version:
            links = {self.port.publisher: "bridge", self.frames: "recorder", self.steps: "recorder"}
            if all(self.reaches(*link) for link in links.items()):
                self.announced = self.pilot.version
                self.driving.publish(Float64MultiArray(data=[float(self.announced)]))

    def _send_step(self, step: Step, frame: Frame | None) -> None:
        if frame is not None:
            self.frames.publish(image_message(frame, step.stamp))
        self.steps.publish(Float64MultiArray(data=step.pack()))

    def fault(self) -> str:
        return self.estop.fault or (
            self.halted and f"{self.halted}, then run {self._how_to_activate}"
        )

    def status(self) -> tuple[str, dict[str, Any]]:
        return self.health.status()
