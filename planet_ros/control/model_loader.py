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
from planet_ros.config.schema import MOST_ASPECT
from planet_ros.control.exploration import HISTORY, ExplorationPolicy
from planet_ros.errors import PlanetError
from planet_ros.model.mess import MessFilter
from planet_ros.model.world import WorldModel
from planet_ros.robot.limiter import Limiter
from planet_ros.robot.observation import Observation
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore, Stored
from planet_ros.store.run_folder import RunFolder

log = logging.getLogger(__name__)


class ModelLoader:
    """`install` runs on the thread that plans, and the rest on any one other.

    `yield_to_tick` returns when a tick can spare the GIL.
    """

    def __init__(
        self, config: Config, folder: RunFolder, yield_to_tick: Callable[[], object] = lambda: None
    ) -> None:
        self.config, self.store, self.yield_to_tick = config, ModelStore(folder), yield_to_tick
        self.current: ModelFile | None = None  # the last accepted, without its tensors
        self.data = b""  # its file
        pointers = self.store.pointers()
        self.paused, self.rollbacks_seen = pointers.paused, pointers.rollbacks
        self.waiting = b""  # the newest weights that came while paused
        self.ready: queue.SimpleQueue[tuple[Agent, int]] = queue.SimpleQueue()
        self.swaps = self.refused = 0
        self.problem = ""

    def start_from(self, given: Stored | None) -> None:
        """With the model that the store chooses."""
        if stored := self.store.current(given):
            check_match(self.config, (model := stored.model).config)
            self._offer(self._build(model), model, model.to_bytes())
            with self._storing():
                self.store.set_driving(model, start=True)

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
        with self._storing():
            self.store.set_driving(weights)
        self._offer(agent, weights, data)

    def refuse(self, cause: str) -> None:
        self.refused += 1
        self.problem = f"refused weights, and kept the current model: {cause}"
        log.warning(self.problem)

    def pause(self) -> str:
        self.paused = True
        with self._storing():
            self.store.set_paused(True)
        return self.problem or "swaps are paused, also after a restart"

    def resume(self) -> str:
        self.store.set_paused(False)
        self.paused, data, self.waiting = False, self.waiting, b""
        if data:
            self.prepare(data)
        return "swaps go on"

    def roll_back(self) -> str:
        """Drive with the model before the current one, and pause swaps."""
        if not self.current:
            raise PlanetError("there is no model; give one with `model:=FILE`")
        earlier, current = self.store.previous(self.current), self.current
        self._return_to(earlier.after_rollbacks(current.rollbacks + 1))
        with self._storing():
            self.store.roll_back(earlier, current)
        return self.problem or f"back at version {earlier.version}; swaps are paused until resumed"

    def follow_store(self) -> bool:
        """Take up a rollback that `planet models` has made. Returns whether there was one."""
        seen, self.rollbacks_seen = self.rollbacks_seen, self.store.pointers().rollbacks
        if not self.current or self.rollbacks_seen in (seen, self.current.rollbacks):
            return False
        if stored := self.store.driving():
            self._return_to(stored.model)
        return bool(stored)

    def _return_to(self, model: ModelFile) -> None:
        check_match(self.config, model.config)
        self._offer(self._build(model), model, model.to_bytes())
        self.paused, self.waiting = True, b""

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
        blank = Observation(
            np.zeros(agent.config.frame_shape, np.uint8), (0.0,) * config.state_size
        )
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
        config = config.framed(MOST_ASPECT, True)
        widest = WorldModel(config, robust=True)
        widest.mess = MessFilter(config.frame_shape)
        return 2**20 + 2 * sum(each.nbytes for each in widest.state_dict().values())
