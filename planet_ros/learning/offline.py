"""Training with no nodes: from bags, or in turn with a simulator in this process."""

from typing import Any

from planet_ros.agent import Agent
from planet_ros.bags.find import Bag, BagWatcher, find_bags
from planet_ros.bags.writer import recover
from planet_ros.config import describe_robot
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.errors import PlanetError
from planet_ros.learning.learner import Learner
from planet_ros.learning.readiness import check_readiness
from planet_ros.learning.simulated import collect
from planet_ros.model.world import WorldModel
from planet_ros.progress import Progress
from planet_ros.store.model_file import ModelFile


def from_bags(learner: Learner, bags: list[Bag], updates: int | None) -> None:
    """`updates` is the total since the reward last changed."""
    learner.take(bags)
    if not any(learner.dataset.has(bag) for bag in bags):
        raise PlanetError(
            f"no bag can be used; {learner.dataset.problem or 'see why with `planet inspect`'}"
        )
    _require_task(learner, explores=False)
    counters = learner.counters
    if updates:
        counters.pending_updates = max(0, updates + counters.task_began - learner.trainer.updates)
    with Progress("training", counters.pending_updates, "update") as progress:
        while learner.ready:
            reward_error = learner.train(progress.advance).reward_error
            progress.note = f"held-out reward error {reward_error:.4f}"


def in_simulation(learner: Learner, env: Any, episodes: int, given: ModelFile | None) -> None:
    """Collect and train in turn, until the run folder holds that many episodes."""
    config, folder = learner.config, learner.folder
    recover(folder.bags, describe_robot(config))
    learner.take(BagWatcher(folder.bags).closed_bags())
    done = learner.counters.episodes
    policy, driving = ExplorationPolicy(config), None
    with Progress("training", max(episodes, done), "episode", done) as progress:
        while True:
            _require_task(learner, explores=True)
            while learner.ready:
                learner.train()
            if done >= episodes:
                return
            if (newest := learner.accepted or given) and newest is not driving:
                agent = Agent.from_weights(newest, config, config.seed + done)
                policy.switch(agent, newest.version)
                driving = newest
            path, total = collect(policy, env, config, done, folder.bags)
            learner.take(find_bags(path))
            done += 1
            progress.note = f"return {total:.0f}, noise {policy.noise:g}"
            progress.advance()


def _require_task(learner: Learner, explores: bool) -> None:
    data = learner.dataset
    if data.problem and not data.episodes:
        raise PlanetError(f"no bag can be used; {data.problem}")
    if refusal := learner.refusal(explores):
        raise PlanetError(refusal)


def result(learner: Learner) -> ModelFile:
    """The model that training ends with, which is kept for good."""
    data, config = learner.dataset, learner.config
    if learner.accepted and not learner.counters.relearn_until:
        learner.polish()
        learner.store.keep(learner.accepted, "start")
        return learner.accepted
    if learner.trainer.updates > learner.counters.task_began:
        raise PlanetError(
            "no candidate passed the gate, so there is no new model; train for longer"
        )
    needed = max(config.training.seed_episodes, config.gate.hold_every)
    raise PlanetError(
        f"training needs {needed} usable episodes, and has {len(data.episodes)}; add more"
    )


def verdict(learner: Learner, model: ModelFile) -> list[str]:
    world = WorldModel.from_arrays(learner.config, model.tensors)
    return check_readiness(world, learner.replay).lines()
