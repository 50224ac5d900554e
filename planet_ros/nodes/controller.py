"""The controller: images in, commands out at a fixed rate, weights swapped as they come."""

import gc
import sys
import time
from functools import partial
from typing import Any

import cv2
import geometry_msgs.msg
import sensor_msgs.msg
import std_msgs.msg
import torch
from rclpy.duration import Duration
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.qos import QoSProfile, qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray, UInt8MultiArray, UInt32

from planet_ros.control.driver import Arrival, Driver, Frame
from planet_ros.control.pilot import Command, Pilot
from planet_ros.control.realtime import RealTime
from planet_ros.control.swap import Loader, Swapper
from planet_ros.errors import PlanetError
from planet_ros.model.hardware import keep_freed_memory, planning_threads
from planet_ros.nodes.base import LATCHED, LOSSLESS, Role, image_message
from planet_ros.robot import commands, records
from planet_ros.robot.records import SimTag, Step
from planet_ros.weights import Weights

WEIGHTS_ROOM = 32 * 2**20  # bytes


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

        self.pilot = Pilot(config)
        self.swapper = Swapper(config, folder := self.lock_folder())
        stored = config.run.model or (folder.current if folder.current.exists() else None)
        if stored:
            self.swapper.start_from(Weights.read(stored))
            self.swapper.install(self.pilot)
        self.driver = Driver(config, self.pilot, self._send_command, self._send_step)
        self.loop: RealTime | None = None
        self.active = False
        self.episode = self.missed_before = 0
        self.last_frame = time.monotonic()
        self.announced: int | None = None
        self.loader = Loader(self.swapper, self._wait_for_slack)
        self.resources.callback(self.loader.close)
        self.resources.callback(self._deactivate)
        self._connect()
        # Weights are copied several times on the thread that also takes frames. Into new pages,
        # that can last longer than a planning budget, so have used ones ready.
        keep_freed_memory(reserve=WEIGHTS_ROOM)
        gc.freeze()  # or a full collection walks all of torch, for longer than a tick

        self.trigger_configure()
        if self.simulated:
            self.trigger_activate()
        else:
            name = self.get_fully_qualified_name()
            self.get_logger().info(f"inactive: `ros2 lifecycle set {name} activate` starts it")

    def _connect(self) -> None:
        camera, command = self.config.camera, self.config.command
        package = geometry_msgs.msg if command.type.startswith("Twist") else std_msgs.msg
        self.command_type = getattr(package, command.type)
        publisher, subscribe, topic = self.create_publisher, self.create_subscription, self.topic
        self.commands = publisher(self.command_type, topic(command.topic), 10)
        self.frames = publisher(Image, topic(records.FRAME), LOSSLESS)
        self.steps = publisher(Float64MultiArray, topic(records.STEP), LOSSLESS)
        self.driving = publisher(Float64MultiArray, topic(records.DRIVING), LATCHED)
        # A best-effort reader hears both kinds of camera.
        newest = QoSProfile(depth=1, reliability=qos_profile_sensor_data.reliability)
        qos = LOSSLESS if self.config.lockstep else newest
        subscribe(getattr(sensor_msgs.msg, camera.type), topic(camera.topic), self._on_image, qos)
        subscribe(UInt8MultiArray, topic(records.WEIGHTS), self._on_weights, LATCHED)
        if not self.simulated:
            subscribe(UInt32, topic(records.EPISODE), self._on_episode, 10)
        self.create_timer(0.1, self._check)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self.swapper.install(self.pilot)
        if not self.pilot.agent and not self.simulated:
            self.get_logger().error("cannot activate with no model; give one with `model:=FILE`")
            return TransitionCallbackReturn.FAILURE
        if not self.config.lockstep:
            self.loop = RealTime(
                self.config, self.driver, partial(self.swapper.install, self.pilot)
            )
        self.active, self.last_frame = True, time.monotonic()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        self._deactivate()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_deactivate

    def _deactivate(self) -> None:
        if self.loop:
            self.loop.close()
            self.episode += self.loop.stops + 1
        elif self.active:
            self.driver.stop()
        if self.active:
            self.commands.wait_for_all_acked(Duration(seconds=0.2))
        self.loop, self.active = None, False

    def _on_image(self, message: Any) -> None:
        if not self.active:
            return
        now = time.monotonic()
        if self.simulated:
            tag = SimTag.unpack(message.header.frame_id)
            if not tag or tag.token != self.config.run.token:
                return
            arrival = Arrival(message, now, tag.episode, tag.last)
        else:
            arrival = Arrival(
                message, now, self.episode + (self.loop.stops if self.loop else 0), False
            )
        self.last_frame = now
        if self.loop:
            self.loop.put(arrival)
        elif decision := self.driver.think(arrival):
            self.driver.act(decision)

    def _on_episode(self, message: UInt32) -> None:
        self.episode += 1

    def _on_weights(self, message: UInt8MultiArray) -> None:
        if self.config.lockstep:
            self.swapper.prepare(message.data.tobytes())
            self._check()
        else:
            self.loader.put(message.data.tobytes())

    def _wait_for_slack(self) -> None:
        if loop := self.loop:
            loop.wait_for_slack()

    def _check(self) -> None:
        if not self.loader.thread.is_alive() or (self.loop and not self.loop.alive):
            raise PlanetError("a thread of the controller died; see the error above")
        if not self.loop:
            self.swapper.install(self.pilot)
        if self.active and self.announced != self.pilot.version:
            peers = ((self.commands, "bridge"), (self.frames, "recorder"), (self.steps, "recorder"))
            if all(self.reaches(*peer) for peer in peers):
                self.announced = self.pilot.version
                self.driving.publish(Float64MultiArray(data=[float(self.announced)]))

    def _send_command(self, command: Command) -> None:
        message = commands.fill(self.command_type(), self.config.command, command.tolist())
        if hasattr(message, "header"):
            message.header.stamp = self.get_clock().now().to_msg()
        self.commands.publish(message)

    def _send_step(self, step: Step, frame: Frame | None) -> None:
        if frame is not None:
            self.frames.publish(image_message(frame, step.stamp))
        self.steps.publish(Float64MultiArray(data=step.pack()))

    def status(self) -> tuple[str, dict[str, Any]]:
        driver = self.driver
        missed, self.missed_before = driver.missed - self.missed_before, driver.missed
        figures = {
            "active": self.active,
            "model_version": self.pilot.version,
            "swaps": self.swapper.swaps,
            "refused_weights": self.swapper.refused,
            "ticks": driver.ticks,
            "missed_ticks": driver.missed,
            "refused_frames": driver.bad_frames,
            "plan_ms": round(1e3 * driver.plan_seconds, 2),
            "frame_age_ms": round(1e3 * driver.frame_age, 2),
        }
        return driver.problem or self._loop_problem(missed) or self.swapper.problem, figures

    def _loop_problem(self, missed: int) -> str:
        if not self.loop or (self.simulated and not self.driver.ticks):
            return ""
        if time.monotonic() - self.last_frame > max(
            self.config.control.timeout, 2 / self.config.rate
        ):
            topics = self.get_topic_names_and_types()
            likely = [
                n for n, kinds in topics if "Image" in kinds[0] and n != self.frames.topic_name
            ]
            return (
                f"no frames on {self.topic(self.config.camera.topic)}, so the robot is stopped; "
                f"check the camera, camera.topic and camera.type (found: {', '.join(likely)})"
            )
        if missed or self.loop.stopped:
            return (
                "missing ticks: frames are late, or plans overrun control.budget; check the "
                "camera's rate, raise the budget or lower planner.candidates"
            )
        if not self.simulated and not self.commands.get_subscription_count():
            return (
                f"nothing listens on {self.commands.topic_name}; check command.topic and its type"
            )
        return ""
