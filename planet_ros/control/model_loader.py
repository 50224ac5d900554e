"""Checks, builds and stores new weights, away from the thread that plans."""

import logging
import queue
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from planet_ros.agent import Agent
from planet_ros.config import Config, check_match
from planet_ros.control.exploration import HISTORY, ExplorationPolicy
from planet_ros.errors import PlanetError
from planet_ros.files import write_atomically
from planet_ros.model.world import WorldModel
from planet_ros.robot.limiter import Limiter
from planet_ros.robot.observation import Observation
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)


class ModelLoader:
    """`install` runs on the thread that plans, and the rest on any one other.

    `yield_to_tick` returns when a tick can spare the GIL.
    """

    def __init__(
        self, config: Config, folder: RunFolder, yield_to_tick: Callable[[], object] = lambda: None
    ) -> None:
        self.config, self.folder, self.yield_to_tick = config, folder, yield_to_tick
        self.current: ModelFile | None = None  # the last accepted, without its tensors
        self.data = b""  # its file
        self.previous = folder.previous.read_bytes() if folder.previous.exists() else b""
        self.paused = folder.paused.exists()
        self.waiting = b""  # the newest weights that came while paused
        self.ready: queue.SimpleQueue[tuple[Agent, int]] = queue.SimpleQueue()
        self.swaps = self.refused = 0
        self.problem = ""

    def start_from(self, given: ModelFile | None) -> None:
        """The given model, else the stored one. Neither undoes a rollback."""
        try:
            stored = ModelFile.read(self.folder.current) if self.folder.current.exists() else None
        except PlanetError:
            if not given:
                raise
            stored = None
        weights = given or stored
        if given and stored and stored.rollbacks > given.rollbacks and given.related(stored):
            weights = replace(given, rollbacks=stored.rollbacks)
            if given.version > stored.version:
                log.warning("version %d was rolled back, so it is not used", given.version)
                weights = stored
        if weights:
            check_match(self.config, weights.config)
            self._offer(self._build(weights), weights, weights.to_bytes())

    def prepare(self, data: bytes) -> None:
        """Make weights ready, or say why not."""
        try:
            self.yield_to_tick()
            weights = self._parse(data)
            if self.current and not weights.continues(self.current):
                raise PlanetError(
                    f"they are from run {weights.run[:8]}, and this controller follows "
                    f"{self.current.run[:8]}; restart it with that model to change runs"
                )
            if self.current and not weights.succeeds(self.current):
                return  # a latched message that is already here, or was rolled back
            if self.paused:
                self.waiting = data
                return
            agent = self._build(weights)
        except PlanetError as error:
            self.refuse(str(error))
            return
        self.previous = self.data
        with self._storing():
            if self.previous:
                write_atomically(self.folder.previous, self.previous)
            write_atomically(self.folder.current, data)
        self._offer(agent, weights, data)

    def refuse(self, cause: str) -> None:
        self.refused += 1
        self.problem = f"refused weights, and kept the current model: {cause}"
        log.warning(self.problem)

    def pause(self) -> str:
        self.paused = True
        with self._storing():
            write_atomically(self.folder.paused, b"")
        return self.problem or "swaps are paused, also after a restart"

    def resume(self) -> str:
        self.folder.paused.unlink(missing_ok=True)
        self.paused, data, self.waiting = False, self.waiting, b""
        if data:
            self.prepare(data)
        return "swaps go on"

    def roll_back(self) -> str:
        """Drive with the model before the current one, and pause swaps."""
        earlier, current = self._parse(self.previous) if self.previous else None, self.current
        if not (earlier and current and current.succeeds(earlier)):
            raise PlanetError("there is no earlier model of this run; restart with `model:=FILE`")
        earlier = replace(earlier, rollbacks=current.rollbacks + 1)
        self._offer(self._build(earlier), earlier, earlier.to_bytes())
        self.previous = self.waiting = b""
        self.pause()
        unpaused = self.problem
        with self._storing():  # by renaming first, which a full disk allows
            if self.folder.current.exists():
                self.folder.current.replace(self.folder.rejected)
            if self.folder.previous.exists():
                self.folder.previous.replace(self.folder.current)
            write_atomically(self.folder.current, self.data)
        self.problem = self.problem or unpaused
        return self.problem or f"back at version {earlier.version}; swaps are paused until resumed"

    def install(self, policy: ExplorationPolicy) -> bool:
        """Returns whether there was a new model."""
        waiting = not self.ready.empty()
        while not self.ready.empty():
            agent, version = self.ready.get()
            if policy.agent:
                self.swaps += 1
                log.info("swap: model version %d replaces %d", version, policy.version)
            else:
                log.info("model version %d is loaded", version)
            policy.switch(agent, version)
        return waiting

    def _parse(self, data: bytes) -> ModelFile:
        try:
            weights = ModelFile.from_bytes(data)
        except PlanetError as error:
            raise PlanetError(f"the model {error}; check what publishes it") from None
        check_match(self.config, weights.config)
        return weights

    def _build(self, weights: ModelFile) -> Agent:
        config = self.config
        self.yield_to_tick()
        agent = Agent.from_weights(weights, config, config.seed + weights.version)
        # A first run compiles oneDNN's kernels, and shows whether the weights overflow.
        self.yield_to_tick()
        blank = Observation(np.zeros(config.frame_shape, np.uint8), (0.0,) * config.state_size)
        for steps in (HISTORY, 1):
            agent.observe([blank] * steps, np.zeros((steps, config.action_size), np.float32))
        limits = Limiter(config).limits(np.zeros(config.action_size))
        if not agent.plan(0 if self.current else np.inf, limits).value.isfinite():
            raise PlanetError("the model predicts NaN; train it again")
        return agent

    @contextmanager
    def _storing(self) -> Iterator[None]:
        try:
            yield
            self.problem = ""
        except (OSError, PlanetError) as error:
            self.problem = f"the change is in effect, but a restart would not find it: {error}"
            log.warning(self.problem)

    def _offer(self, agent: Agent, weights: ModelFile, data: bytes) -> None:
        self.current, self.data = replace(weights, tensors={}), data
        self.ready.put((agent, weights.version))


def size_limit(config: Config) -> int:
    """Bytes that no model for this config comes near."""
    with torch.device("meta"):
        return 2**20 + 2 * sum(each.nbytes for each in WorldModel(config).state_dict().values())
