"""Checks, builds and stores new weights, away from the thread that plans."""

import logging
import queue
import threading
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from planet_ros.agent import Agent
from planet_ros.config import Config, check_match
from planet_ros.config.schema import FRAME_SIZE
from planet_ros.control.pilot import HISTORY, Pilot
from planet_ros.errors import PlanetError
from planet_ros.files import write_atomically
from planet_ros.run_folder import RunFolder
from planet_ros.weights import Weights

log = logging.getLogger(__name__)


class Swapper:
    """`prepare` may run on any one thread. `install` runs on the pilot's."""

    def __init__(self, config: Config, folder: RunFolder) -> None:
        self.config = config
        self.folder = folder
        self.current: Weights | None = None  # the last accepted, without its tensors
        self.ready: queue.SimpleQueue[tuple[Agent, int]] = queue.SimpleQueue()
        self.swaps = 0
        self.refused = 0
        self.problem = ""

    def start_from(self, weights: Weights) -> None:
        self._offer(self._build(weights, lambda: None), weights)

    def prepare(self, data: bytes, pause: Callable[[], object] = lambda: None) -> None:
        """Make weights ready, or say why not. `pause` returns when a tick can spare the GIL."""
        try:
            pause()
            weights = _parse(data)
            if self.current and not weights.continues(self.current):
                raise PlanetError(
                    f"they are from run {weights.run[:8]}, and this controller follows "
                    f"{self.current.run[:8]}; restart it with that model to change runs"
                )
            if self.current and not weights.succeeds(self.current):
                return  # a latched message that is already here
            agent = self._build(weights, pause)
        except PlanetError as error:
            self.refused += 1
            self.problem = f"refused weights, and kept the current model: {error}"
            log.warning(self.problem)
            return
        self.problem = ""
        self._store(data)
        self._offer(agent, weights)

    def install(self, pilot: Pilot) -> None:
        while not self.ready.empty():
            agent, version = self.ready.get()
            if pilot.agent:
                self.swaps += 1
                log.info("swap: model version %d replaces %d", version, pilot.version)
            else:
                log.info("model version %d is loaded", version)
            pilot.switch(agent, version)

    def _build(self, weights: Weights, pause: Callable[[], object]) -> Agent:
        check_match(self.config, weights.config)
        pause()
        agent = Agent.from_weights(weights, self.config, self.config.seed + weights.version)
        # A first run compiles oneDNN's kernels, and shows whether the weights overflow.
        pause()
        frames = np.zeros((HISTORY, FRAME_SIZE, FRAME_SIZE, 3), np.uint8)
        actions = np.zeros((HISTORY, self.config.action_size), np.float32)
        agent.observe(frames, actions)
        agent.observe(frames[:1], actions[:1])
        if not agent.plan(deadline=0 if self.current else np.inf).value.isfinite():
            raise PlanetError("the model predicts NaN; train it again")
        return agent

    def _store(self, data: bytes) -> None:
        try:
            if self.folder.current.exists():
                write_atomically(self.folder.previous, self.folder.current.read_bytes())
            write_atomically(self.folder.current, data)
        except (OSError, PlanetError) as error:
            self.problem = f"new weights are in use, but a restart would not find them: {error}"
            log.warning(self.problem)

    def _offer(self, agent: Agent, weights: Weights) -> None:
        self.current = replace(weights, tensors={})
        self.ready.put((agent, weights.version))


def _parse(data: bytes) -> Weights:
    try:
        return Weights.from_bytes(data)
    except PlanetError as error:
        raise PlanetError(f"the model {error}; check what publishes it") from None


class Loader:
    """A thread that prepares weights in the order they came. A flood drops the oldest."""

    def __init__(self, swapper: Swapper, pause: Callable[[], object]) -> None:
        self.waiting: queue.Queue[bytes | None] = queue.Queue(maxsize=8)
        self.thread = threading.Thread(target=self._run, args=(swapper, pause), name="loader")
        self.thread.start()

    def put(self, data: bytes | None) -> None:
        if self.waiting.full():
            self.waiting.get()
        self.waiting.put(data)

    def _run(self, swapper: Swapper, pause: Callable[[], object]) -> None:
        while (data := self.waiting.get()) is not None:
            swapper.prepare(data, pause)

    def close(self) -> None:
        self.put(None)
        self.thread.join()
