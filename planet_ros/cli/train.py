"""`planet train`: learn with the simulator in this process, or from bags."""

import argparse
from contextlib import closing

from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

from planet_ros.agent import Agent
from planet_ros.bags.find import Bag, BagWatcher, find_bags, require_bags
from planet_ros.bags.writer import recover
from planet_ros.config import Settings, describe_robot
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.errors import PlanetError
from planet_ros.launching.settings import configure, load_settings, trained_model, with_robot
from planet_ros.learning import distributed
from planet_ros.learning.learner import Learner
from planet_ros.learning.readiness import check_readiness
from planet_ros.learning.simulated import collect
from planet_ros.model.world import WorldModel
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder


def main(args: argparse.Namespace) -> int:
    options = {
        "run.dir": args.run_dir,
        "run.model": args.model,
        "seed": args.seed,
        "preset": args.preset,
    }
    settings = load_settings(args.config, args.set, options)
    device = settings.get("training.device", "auto")
    with distributed.joined(device) as rank:
        if rank:
            distributed.follow(device)
        else:
            lead(args, with_robot(settings))
    return 0


def lead(args: argparse.Namespace, settings: Settings) -> None:
    if settings.get("preset") == "paper":  # which explores in every episode
        settings.setdefault("control.clean_every", 0)
    if not args.bags and not settings.get("sim.task"):
        raise PlanetError("the config has no sim.task to collect episodes in; give --bags")
    if args.updates and not args.bags:
        raise PlanetError("--updates is for --bags; in a simulation, give --episodes")
    bags = [bag for path in args.bags for bag in require_bags(path)]
    given = ModelFile.read(settings["run.model"]) if settings.get("run.model") else None
    folder = RunFolder(settings["run.dir"])
    with folder.locked("learner", *([] if bags else ["recorder"])), logging_redirect_tqdm():
        start = trained_model(folder, given) or given
        if bags and not start:  # no newer episode will come to judge by
            settings.setdefault("gate.held_share", 0.1)
        config = configure(settings, start)
        with closing(Learner(config, folder, given)) as learner:
            try:
                if bags:
                    from_bags(learner, bags, args.updates)
                else:
                    in_simulation(learner, args.episodes, given)
            except KeyboardInterrupt:
                print("Stopped. The same command goes on from the last checkpoint.")
                raise
            if not learner.accepted:
                raise PlanetError(_why_no_model(learner))
            print(f"Model version {learner.accepted.version}: {folder.model}")
            if bags and learner.dataset.held:
                model = WorldModel.from_arrays(config, learner.accepted.tensors)
                print(f"On {len(learner.dataset.held)} held-out episodes:")
                print(*check_readiness(model, learner.dataset).lines(), sep="\n")


def _why_no_model(learner: Learner) -> str:
    if learner.trainer.updates:
        return "no candidate passed the gate, so the given model stands; train on more episodes"
    needed = max(learner.config.training.seed_episodes, learner.config.gate.hold_every)
    return f"training needs {needed} usable episodes, and has {learner.dataset.episodes}; add more"


def from_bags(learner: Learner, bags: list[Bag], updates: int | None) -> None:
    learner.take(tqdm(bags, "reading", unit="bag"))
    if updates:
        learner.pending_updates = max(0, updates - learner.trainer.updates)
    if learner.ready:
        with tqdm(desc="training", total=learner.pending_updates, unit="update") as bar:
            while learner.ready:
                verdict = learner.train(bar.update)
                bar.set_postfix(held_out_reward_error=f"{verdict.reward_error:.4f}")


def in_simulation(learner: Learner, episodes: int, given: ModelFile | None) -> None:
    """Collect and train in turn, until the run folder holds that many episodes."""
    from planet_sim import PixelTask

    config, folder = learner.config, learner.folder
    recover(folder.bags, describe_robot(config))
    learner.take(BagWatcher(folder.bags).closed_bags())
    done = learner.dataset.episodes
    policy = ExplorationPolicy(config)
    driving = None
    with (
        PixelTask(config) as env,
        tqdm(desc="training", total=max(episodes, done), initial=done, unit="episode") as bar,
    ):
        while True:
            while learner.ready:
                learner.train()
            if done >= episodes:
                return
            if (newest := learner.accepted or given) and newest is not driving:
                policy.switch(
                    Agent.from_weights(newest, config, config.seed + done), newest.version
                )
                driving = newest
            path, total = collect(policy, env, config, done, folder.bags)
            learner.take(find_bags(path))
            done += 1
            bar.set_postfix({"return": round(total), "noise": policy.noise}, refresh=False)
            bar.update()
