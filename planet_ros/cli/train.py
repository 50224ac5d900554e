"""`planet train`: learn with the simulator in this process, or from bags."""

import argparse
from contextlib import closing

from tqdm.contrib.logging import logging_redirect_tqdm

from planet_ros.bags.find import require_bags
from planet_ros.config import Settings
from planet_ros.errors import PlanetError
from planet_ros.launching.settings import configure, load_settings, own_model, with_robot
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
    from planet_ros.learning import distributed  # only now, so that a bad config is refused at once

    device = settings.get("training.device", "auto")
    with distributed.joined(device) as rank:
        if rank:
            distributed.follow(device)
        else:
            lead(args, with_robot(settings))
    return 0


def lead(args: argparse.Namespace, settings: Settings) -> None:
    from planet_ros.learning import offline
    from planet_ros.learning.learner import Learner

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
        start = own_model(folder, given) or given
        if bags and not start:  # no newer episode will come to judge by
            settings.setdefault("gate.held_share", 0.1)
        config = configure(settings, start)
        with closing(Learner(config, folder, given)) as learner:
            try:
                if bags:
                    offline.from_bags(learner, bags, args.updates)
                else:
                    from planet_sim import PixelTask

                    with PixelTask(config) as env:
                        offline.in_simulation(learner, env, args.episodes, given)
            except KeyboardInterrupt:
                print("Stopped. The same command goes on from the last checkpoint.")
                raise
            model = offline.result(learner)
            print(f"Model version {model.version}: {folder.model}")
            if bags and (count := len(learner.dataset.held_episodes)):
                print(f"On {count} held-out episodes:", *offline.verdict(learner, model), sep="\n")
