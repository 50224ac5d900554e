"""The bridge: a simulated task that speaks ROS as a robot would."""

import math
import time
from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray
from rclpy.executors import SingleThreadedExecutor
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Float64MultiArray, UInt32

from planet_ros.config import interfaces
from planet_ros.errors import PlanetError
from planet_ros.nodes.base import LATCHED, LOSSLESS, BaseNode, image_message, seconds_in_queue
from planet_ros.robot import records
from planet_ros.robot.records import Score, SimTag, episode_seed
from planet_sim.tasks import PixelTask


class Bridge(BaseNode):
    name = "bridge"

    def start(self) -> None:
        config = self.config
        if not config.sim.task:
            raise PlanetError("the bridge has no task; set sim.task, such as cartpole-swingup")
        self.task = self.resources.enter_context(PixelTask(config))
        self.period = self.task.repeat * self.task.timestep
        publisher, subscribe, topic = self.create_publisher, self.create_subscription, self.topic
        self.images = publisher(Image, topic(config.camera.topic), 10)
        self.rewards = publisher(Float64, topic(config.reward.topic), LOSSLESS)
        self.scores = publisher(Float64MultiArray, topic(interfaces.SCORE), LOSSLESS)
        self.episodes = publisher(UInt32, topic(interfaces.EPISODE), LATCHED)
        self.clock = publisher(Clock, topic(interfaces.CLOCK), 10)
        self.peers: dict[str, list[float]] = {}
        subscribe(Float64MultiArray, topic(config.command.topic), self._on_command, 100)
        subscribe(Float64MultiArray, topic(interfaces.DRIVING), self._heard("controller"), LATCHED)
        subscribe(Float64MultiArray, topic(interfaces.TRAINED), self._heard("learner"), LATCHED)
        self.commands: list[tuple[float, NDArray[Any]]] = []  # with arrival on time.monotonic
        self.episode = self.frames = self.stamp = 0
        self.due = 0.0  # when the newest frame was due
        self.problem = ""

    def _heard(self, peer: str) -> Callable[[Float64MultiArray], None]:
        return lambda message: self.peers.update({peer: list(message.data)})

    def _on_command(self, message: Float64MultiArray, info: dict[str, int]) -> None:
        arrived = time.monotonic() - seconds_in_queue(info)
        try:
            self.commands.append((arrived, self.task.checked(message.data)))
            self.problem = ""
        except PlanetError:
            self.problem = f"ignored a command; send {len(self.task.low)} finite numbers"

    def spin(self, executor: SingleThreadedExecutor) -> None:
        def wait(condition: Callable[[], object] = lambda: False, until: float = math.inf) -> bool:
            while not self.done.is_set() and not condition():
                if (left := until - time.monotonic()) <= 0:
                    break
                executor.spin_once(timeout_sec=min(left, 0.1))
            return not self.done.is_set()

        wait(self._peers_are_ready)
        self._refuse_a_twin()
        self.due = time.monotonic()
        last = self.config.sim.episodes or math.inf
        while self.episode < last and self._run_episode(wait):
            self.episode += 1
            if self.config.lockstep:
                wait(self._has_learned)
        wait(until=time.monotonic() + self.period)  # the controller's answer to the last frame

    def _peers_are_ready(self) -> bool:
        links = ((self.images, "controller"), (self.scores, "recorder"), (self.rewards, "recorder"))
        expected = {"controller", "learner"} & set(self.config.run.nodes)
        return (
            expected <= self.peers.keys()
            and all(self.reaches(*link) for link in links)
            and (not self.config.lockstep or self._has_learned())
        )

    def _refuse_a_twin(self) -> None:
        if self.count_publishers(self.scores.topic_name) > 1:
            raise PlanetError(
                f"another simulation runs in {self.config.namespace}; stop it, or give this one "
                "its own namespace"
            )

    def _has_learned(self) -> bool:
        """The last episode is trained on, and the controller has the result."""
        if "learner" not in self.config.run.nodes:
            return True
        version, stamp = self.peers["learner"]
        return stamp >= self.stamp and self.peers["controller"][0] >= version

    def _run_episode(self, wait: Callable[..., bool]) -> bool:
        """False if the node was told to end first."""
        image, _ = self.task.reset(seed=episode_seed(self.config.seed, self.episode))
        if not self.config.lockstep:
            self._wait_a_period(wait)
        self.commands.clear()
        self.episodes.publish(UInt32(data=self.episode))
        index, total = 0, 0.0
        while True:
            self._show(image, index, total)
            if self.config.lockstep:
                wait(lambda: self.commands)
                timed = [(self.task.delay, command) for _, command in self.commands]
            elif not self.task.ended:
                timed = self._wait_a_period(wait)
            self.commands.clear()
            if self.task.ended or self.done.is_set():
                break
            reward = self.task.advance(timed)
            self.rewards.publish(Float64(data=reward))
            image, index, total = self.task.render(), index + 1, total + reward
        if self.task.ended:
            noise = self.config.control.noise_in(self.episode)
            random = self.peers.get("controller") == [0]
            style = "random" if random else f"noise {noise:g}" if noise else "no noise"
            note = f" ({style})" if "controller" in self.peers else ""
            self.get_logger().info(f"episode {self.episode}: return {total:.1f}{note}")
        return not self.done.is_set()

    def _wait_a_period(self, wait: Callable[..., bool]) -> list[tuple[int, NDArray[Any]]]:
        """The period's commands, each with the first simulator step after its arrival.

        The steps then run together. That is the same physics as one timer per step, without its
        jitter.
        """
        # After a stall, drop whole periods: the controller is locked to this phase.
        began = self.due + self.period * max(0, (time.monotonic() - self.due) // self.period)
        self.due = began + self.period
        wait(until=self.due)
        step = self.task.timestep
        return [(math.ceil((at - began) / step), command) for at, command in self.commands]

    def _show(self, image: NDArray[Any], index: int, total: float) -> None:
        self.stamp = max(time.time_ns() // 1000, self.stamp + 1)
        self.scores.publish(Float64MultiArray(data=Score(float(self.stamp), float(index), total)))
        tag = SimTag(self.config.run.token, self.episode, index, self.task.ended)
        self.images.publish(image_message(image, self.stamp, tag.pack()))
        clock = Clock()
        simulated = round(self.frames * self.period * 1e6)
        clock.clock.sec, clock.clock.nanosec = records.split_stamp(simulated)
        self.clock.publish(clock)
        self.frames += 1

    def status(self) -> tuple[str, dict[str, Any]]:
        return self.problem, {"episode": self.episode, "frames": self.frames}
