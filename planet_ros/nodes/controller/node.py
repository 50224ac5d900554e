"""The controller: images in, commands out at a fixed rate, weights swapped as they come."""

import gc
import logging
import sys
import time
from array import array
from contextlib import closing
from typing import Any

import cv2
import torch
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.duration import Duration
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float64MultiArray, UInt32

from planet_ros import host
from planet_ros.config import Config, interfaces
from planet_ros.control.checks import Reports, safety_checks
from planet_ros.control.estop import EStop
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.control.imagination import Imagination
from planet_ros.control.loop import ControlLoop, Hooks
from planet_ros.control.model_loader import ModelLoader
from planet_ros.control.pipeline import ControlPipeline
from planet_ros.control.sensors import SensorCache
from planet_ros.control.state_machine import StateMachine
from planet_ros.errors import PlanetError
from planet_ros.host import ask_for_priority
from planet_ros.model.hardware import keep_freed_memory, planning_threads
from planet_ros.nodes.base import LATCHED, LOSSLESS, BaseNode, image_message
from planet_ros.nodes.command_publisher import CommandPublisher
from planet_ros.nodes.controller.diagnostics import ControllerDiagnostics
from planet_ros.nodes.controller.estop_topic import EStopTopic
from planet_ros.nodes.controller.io_process import IoProcess
from planet_ros.nodes.controller.subscriptions import SensorSubscriptions
from planet_ros.nodes.controller.swap_services import SwapServices
from planet_ros.robot.limiter import Limiter
from planet_ros.robot.observation import Observation
from planet_ros.robot.records import SimTag, Step
from planet_ros.store.models import Stored
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)

NEWCOMER_SECONDS = 5.0  # a controller that meets its twin this soon is the second of the two


class Controller(BaseNode, LifecycleNode):
    """Connects the control loop to ROS. The lifecycle state follows the state machine's.

    It configures itself, and activates itself only beside the bridge of its own launch.
    """

    name = "controller"

    def start(self) -> None:
        config = self.config
        if not config.action_size:
            raise PlanetError("the parameters describe no robot; set command.fields, low and high")
        self.simulated = bool(config.sim.task and config.run.token and "bridge" in config.run.nodes)
        if config.lockstep and not self.simulated:
            raise PlanetError("lockstep needs the bridge; start both with `planet run`")
        self.resources.enter_context(host.claim_controller(config.namespace))
        torch.set_num_threads(planning_threads(config))
        cv2.setNumThreads(1)
        sys.setswitchinterval(0.0005)  # the longest that the tick waits for the GIL

        self.reports, self.policy = Reports(), ExplorationPolicy(config)
        self.announced: int | None = None
        self.lifecycle_active, self.refusal = False, ""
        self.news = self.create_guard_condition(self._on_news)
        folder = self.lock_folder()
        self.loader = ModelLoader(config, folder, self._wait_for_slack)
        self.loader.start_from(Stored.read(config.run.model) if config.run.model else None)
        self._install_model()
        self._start_loop(folder)
        self._connect()
        keep_freed_memory()  # or each swap would fault in new pages, with the GIL held
        gc.freeze()  # or a full collection walks all of torch, for longer than a tick
        self.resources.callback(gc.unfreeze)  # or triton lists its objects as leaked
        if not config.lockstep:  # kept waiting with the GIL, this thread would hold up the others
            ask_for_priority(1)

        self.started = time.monotonic()
        self.trigger_configure()
        if self.simulated:
            self.trigger_activate()
        else:
            log.info("inactive: %s starts it", self._command("activate"))

    def _start_loop(self, folder: RunFolder) -> None:
        config, publisher, topic = self.config, self.create_publisher, self.topic
        # The bridge's /clock moves once a frame, which is too coarse to tick by.
        paced = config.use_sim_time and not config.sim.task
        self.sensors = SensorCache(config, self._ros_time if paced else time.monotonic)
        self.commands = CommandPublisher(self, self.sensors)
        self.frames = publisher(Image, topic(interfaces.FRAME), LOSSLESS)
        self.large_frames = publisher(CompressedImage, topic(interfaces.LARGE_FRAME), LOSSLESS)
        self.steps = publisher(Float64MultiArray, topic(interfaces.STEP), LOSSLESS)
        if config.watched:
            self.heartbeat = publisher(UInt32, topic(interfaces.HEARTBEAT), 1)
            self.resources.callback(self.heartbeat.wait_for_all_acked, Duration(seconds=0.2))
        self.resources.callback(self.commands.flush)

        name = topic(config.safety.estop_topic or interfaces.ESTOP)
        files = [] if config.sim.task else [folder.estop, host.estop_file(name)]
        self.estop = EStop(name, self._command("reset-estop"), files)
        limiter = Limiter(config, self.commands.whole)
        checks = safety_checks(self.sensors, self.estop, limiter, self.reports)
        self.machine = StateMachine(
            config, self.sensors, limiter, checks, self.commands.send, self.commands.listen
        )
        pipeline = ControlPipeline(self.policy, self.machine, self._send_step)
        self.imagination = self.resources.enter_context(closing(Imagination(config, pipeline)))
        hooks = Hooks(self._install_model, self.imagination.show, self._beat, self.news.trigger)
        self.loop = self.resources.enter_context(
            closing(ControlLoop(pipeline, self.reports, hooks))
        )

    def _connect(self) -> None:
        subscribe, topic = self.create_subscription, self.topic
        self.inputs = SensorSubscriptions(self, self.sensors, self._on_image)
        self.estop_topic = EStopTopic(self, self.estop, self._on_estop)
        self.health = ControllerDiagnostics(
            self.loop,
            self.loader,
            self.inputs.frame_loss,
            self._command("activate"),
        )
        swaps = SwapServices(self, self.loader, self.loop.wake)
        io_process = IoProcess(self, self.imagination.buffer, swaps.limit, swaps.on_weights)
        self.resources.callback(io_process.close)
        self.resources.callback(self.loop.deactivate)  # first, as the others take time to end
        self.driving = self.create_publisher(Float64MultiArray, topic(interfaces.DRIVING), LATCHED)
        if self.config.watched:
            subscribe(UInt32, topic(interfaces.TRIPPED), self._on_trip, LATCHED)
        if not self.simulated:
            subscribe(UInt32, topic(interfaces.EPISODE), lambda _: self.loop.begin_episode(), 10)
        self.serve(interfaces.ACTIVATE, self._activate)
        self.serve(interfaces.DEACTIVATE, self._deactivate)
        self._survive_impossible_transitions()
        self.every(0.1, self._look_around)

    def _ros_time(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def _command(self, verb: str) -> str:
        namespace = self.config.namespace
        return f"`planet {verb} --namespace {namespace}`" if namespace else f"`planet {verb}`"

    def reconfigure(self, config: Config) -> None:
        with self.loop.changed:
            self.config = self.sensors.config = config
            self.policy.config = config.control
            self.machine.limiter.configure(config)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        self.configured = True
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        self.configured = False
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        self._read_graph()
        self.reports.watchdog_trip = ""
        self.refusal = self.loop.activate()
        if self.refusal:
            log.error("cannot activate: %s", self.refusal)
            return TransitionCallbackReturn.FAILURE
        self.lifecycle_active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        if self.machine.active:  # else a fault came first, and its cause must stay
            self.loop.deactivate()
        self.lifecycle_active, self.reports.watchdog_trip = False, ""
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_error = on_deactivate

    def _activate(self) -> str:
        self._follow_state()
        if self.lifecycle_active:
            return f"it is active already, and {self.machine.state}"
        try:
            self.trigger_activate()
        except rclpy_implementation.RCLError:
            raise PlanetError(
                "the controller was cleaned up or shut down; start it again"
            ) from None
        if self.refusal:
            raise PlanetError(f"cannot activate: {self.refusal}")
        return "active"

    def _deactivate(self) -> str:
        self.loop.deactivate()
        self._follow_state()
        return "inactive"

    def _survive_impossible_transitions(self) -> None:
        """Jazzy's rclpy ends the node on one, such as a second `activate`."""
        service = next(each for each in self.services if each.srv_type is ChangeState)
        change_state = service.callback

        def answer(request: Any, response: Any) -> Any:
            self._follow_state()
            # It has configured itself, and a lifecycle manager gives up at a refusal.
            if request.transition.id == Transition.TRANSITION_CONFIGURE and self.configured:
                return ChangeState.Response(success=True)
            try:
                return change_state(request, response)
            except rclpy_implementation.RCLError:
                return ChangeState.Response(success=False)

        service.callback = answer

    def _follow_state(self) -> None:
        if self.lifecycle_active and not self.machine.active:
            self.trigger_deactivate()

    def _on_news(self) -> None:
        """The state or the model has changed."""
        self._look_around()
        if self.machine.activation or self.estop.latched:  # else discovery may be under way
            self.publish_diagnostics()

    def _look_around(self) -> None:
        self._follow_state()
        self._read_graph()
        if self.reports.twin and time.monotonic() - self.started < NEWCOMER_SECONDS:
            raise PlanetError(self.reports.twin)
        if self.machine.active and self.announced != (version := self.policy.version):
            links = {each.publisher: "bridge" for each in self.commands.topics}
            links |= {self.frames: "recorder", self.steps: "recorder"}
            if all(self.reaches(*link) for link in links.items()):
                self.announced = version
                self.driving.publish(Float64MultiArray(data=[float(version)]))

    def _read_graph(self) -> None:
        config, reports = self.config, self.reports
        reports.estop_link = self.estop_topic.discover()
        if self.simulated:  # the bridge waits for its links itself
            return
        ours = (self.get_name(), self.get_namespace())
        twin = self.get_node_names_and_namespaces().count(ours) > 1
        reports.twin = str(host.name_taken(config.namespace)) if twin else ""
        missing = self.inputs.discover()
        if not missing and not config.safety.shadow:
            missing = self.commands.unheard()
        if not missing and config.watched and not self.hears(self.heartbeat, "watchdog"):
            missing = "no watchdog is listening; start it, or set safety.watchdog to 0"
        reports.links = missing

    def _on_estop(self) -> None:
        self.loop.check_now()
        if not self.estop.latched and not self.machine.active:  # a reset acknowledges the fault
            self.loop.deactivate()
        self.news.trigger()

    def _on_trip(self, message: UInt32) -> None:
        if self.machine.active and message.data == self.machine.activation:
            self.reports.watchdog_trip = (
                "the watchdog heard no heartbeat; check this machine's load"
            )
            self.loop.check_now()

    def _on_image(self, message: Any) -> None:
        if not self.simulated:
            self.loop.put(message)
        elif (tag := SimTag.unpack(message.header.frame_id)) and tag.token == self.config.run.token:
            self.loop.put(message, tag)

    def _wait_for_slack(self) -> None:
        if self.policy.agent:  # so the loop has begun
            self.loop.wait_for_slack()

    def _install_model(self) -> None:
        if self.loader.install(self.policy):
            self.news.trigger()
        lacking = not self.policy.agent and not self.simulated
        self.reports.model = "there is no model; give one with `model:=FILE`" if lacking else ""

    def _beat(self, activation: int) -> None:
        if self.config.watched:
            self.heartbeat.publish(UInt32(data=activation))

    def _send_step(self, step: Step, seen: Observation | None) -> None:
        if seen:
            self.frames.publish(frame := image_message(seen.frame, step.stamp, seen.framing.pack()))
            if seen.large:
                data = array("B", seen.large)
                self.large_frames.publish(
                    CompressedImage(header=frame.header, format="jpeg", data=data)
                )
        self.steps.publish(Float64MultiArray(data=step.pack()))

    def fault(self) -> str:
        return self.health.fault()

    def status(self) -> tuple[str, dict[str, Any]]:
        problem, figures = self.health.status()
        return ". ".join(filter(None, (problem, self.imagination.problem))), figures
