"""The learner: trains on closed bags, and publishes the weights that pass the gate."""

import os
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import torch
from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Float64MultiArray, UInt8MultiArray

from planet_ros.bags.find import BagWatcher
from planet_ros.config import interfaces
from planet_ros.errors import PlanetError
from planet_ros.learning.learner import Learner
from planet_ros.nodes.base import LATCHED, BaseNode, bytes_message
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder

RETRY_SECONDS = 2.0


class _Ending(Exception):  # noqa: N818 (not an error)
    """Leaves a round of training when the node is told to end."""


class LearnerNode(BaseNode):
    name = "learner"

    def start(self) -> None:
        self.learner: Learner | None = None
        self.weights = self.create_publisher(
            UInt8MultiArray, self.topic(interfaces.WEIGHTS), LATCHED
        )
        self.trained = self.create_publisher(
            Float64MultiArray, self.topic(interfaces.TRAINED), LATCHED
        )
        self.rollbacks: deque[bytes] = deque(maxlen=1)
        self.create_subscription(
            UInt8MultiArray,
            self.topic(interfaces.ROLLBACK),
            lambda message: self.rollbacks.append(message.data.tobytes()),
            LATCHED,
        )
        self.folder = self.lock_folder()
        self.problem = self.refusal = ""

    def spin(self, executor: SingleThreadedExecutor) -> None:
        # Training stays on the main thread, whose heap can hold on to large tensors.
        finished = threading.Event()

        def answer() -> None:
            while not finished.is_set():
                executor.spin_once(timeout_sec=0.1)

        spinner = threading.Thread(target=answer)
        spinner.start()
        try:
            self._learn(self.folder)
        except BaseException:
            if not self.config.lockstep:  # the bridge waits for a first word
                self.trained.publish(Float64MultiArray(data=[0.0, 0.0]))
            raise
        finally:
            self.learner = None  # and its memory, which may be what ran out
            finished.set()
            spinner.join()

    def _learn(self, folder: RunFolder) -> None:
        config = self.config
        # Once the run has a model of its own, the one that it started from may have been pruned.
        given = config.run.model and not folder.model.exists()
        start = ModelFile.read(config.run.model) if given else None
        if not config.lockstep:
            # Control comes first: leave it a core, and give way to it on the others.
            torch.set_num_threads(max(1, torch.get_num_threads() - 1))
            os.sched_setscheduler(threading.get_native_id(), os.SCHED_IDLE, os.sched_param(0))
        with closing(Learner(config, folder, start)) as learner, suppress(_Ending):
            self.learner = learner
            if learner.trainer.updates:
                self.get_logger().info(
                    f"resumed at update {learner.trainer.updates}, with "
                    f"{learner.counters.episodes} episodes"
                )
            self._publish_weights(learner)
            watcher = BagWatcher(folder.bags)
            announced = None
            while not self.done.is_set():
                self._follow_rollback(learner)
                postponed, learner.dataset.postponed = learner.dataset.postponed, []
                learner.take(postponed + watcher.closed_bags())
                version = learner.accepted.version if learner.accepted else 0
                self.refusal = learner.refusal(explores=bool(config.sim.task))
                if self.refusal and config.lockstep:
                    raise PlanetError(self.refusal)  # the others would wait for ever
                progress = [float(version), float(learner.dataset.newest)]
                if progress != announced and not (config.lockstep and learner.ready):
                    self.trained.publish(Float64MultiArray(data=(announced := progress)))
                if learner.dataset.postponed:
                    self.done.wait(RETRY_SECONDS)
                elif learner.ready and not self.refusal:
                    with self._outlasting_a_full_disk(learner):
                        self._train(learner)
                else:
                    self.done.wait(0.03 if config.lockstep else 0.25)

    @contextmanager
    def _outlasting_a_full_disk(self, learner: Learner) -> Iterator[None]:
        """Training waits until its files can be written, and control goes on meanwhile."""
        try:
            yield
        except (PlanetError, OSError) as error:
            if self.config.lockstep:
                raise  # the others would wait for ever
            self.problem = f"training is paused: {error}"
        while self.problem and not self.done.wait(RETRY_SECONDS):
            with suppress(PlanetError, OSError):
                learner.save()
                self.problem = ""
                self._publish_weights(learner)

    def _follow_rollback(self, learner: Learner) -> None:
        if not self.rollbacks:
            return
        try:
            weights = ModelFile.from_bytes(self.rollbacks.pop())
            if not learner.return_to(weights):
                return
        except PlanetError as error:
            self.get_logger().warning(f"ignored a rollback: {error}")
            return
        self.get_logger().info(f"rollback: training goes on from version {weights.version}")
        with self._outlasting_a_full_disk(learner):
            learner.save()
            self._publish_weights(learner)

    def _train(self, learner: Learner) -> None:
        def check() -> None:
            if self.done.is_set():
                learner.save()
                raise _Ending

        refusal = learner.train(check, check).refusal
        outcome = f"kept back: {refusal}" if refusal else f"version {learner.identity.version}"
        self.get_logger().info(
            f"{learner.counters.episodes} episodes, {learner.trainer.updates} updates: {outcome}"
        )
        if not refusal:
            self._publish_weights(learner)

    def _publish_weights(self, learner: Learner) -> None:
        if learner.accepted:
            self.weights.publish(bytes_message(self.folder.model.read_bytes()))

    def status(self) -> tuple[str, dict[str, Any]]:
        if not (learner := self.learner):
            return "", {}
        return self.problem or self.refusal or learner.dataset.problem, {
            "episodes": learner.counters.episodes,
            "updates": learner.trainer.updates,
            "updates_owed": learner.counters.pending_updates,
            "model_version": learner.identity.version,
        }
