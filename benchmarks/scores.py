"""Trains on simulated tasks, one core each, and keeps the scores in results/scores.csv.

    python benchmarks/scores.py RUNS_FOLDER [--tasks ...] [--seeds ...] [--presets ...]

It skips what the file has, and goes on from what the folder has, so it can be stopped at any time.
Several can run at once. With `--tasks` left empty it only prints the tables, and draws the curves.
"""

import argparse
import csv
import json
import os
import resource
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from planet_ros.errors import PlanetError
from planet_ros.store.run_folder import RunFolder

RESULTS = Path(__file__).with_name("results")
COLUMNS = ["task", "preset", "seed", "episodes", "seconds", "score"]
TASKS = ["cartpole-swingup", "reacher-easy", "cheetah-run", "finger-spin"]
TASKS += ["ball_in_cup-catch", "walker-walk"]
SEEDS = [101, 102, 103]  # never used for tuning
EVERY, EVALUATIONS = 25, 10  # episodes
# The paper's comparisons, as changes to `default`.
PRESETS = {
    "default": [],
    "paper": ["preset=paper"],
    "deterministic": ["model.transition=deterministic"],
    "stochastic": ["model.transition=stochastic"],
    # The KL weight is shared among the distances, so this keeps that of the first.
    "no_overshooting": ["training.overshoot=1", "training.kl_weight=1"],
    "random_collection": ["sim.random_share=1", "control.clean_every=0"],
    "random_shooting": ["planner.iterations=1", "planner.candidates=128", "planner.elites=1"],
}


def planet(*arguments: object) -> tuple[str, resource.struct_rusage]:
    """Its output, and what it used."""
    command = [sys.executable, "-m", "planet_ros", *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        output, (_, status, usage) = process.stdout.read(), os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return output, usage


def rows() -> list[dict[str, str]]:
    with (RESULTS / "scores.csv").open() as file:
        return list(csv.DictReader(file))


def run(folder: RunFolder, task: str, preset: str, seed: int, episodes: int) -> None:
    """`seconds` is the processor time of training, which other work on the machine hardly moves."""
    ours = [row for row in rows() if [*row.values()][:3] == [task, preset, str(seed)]]
    done, seconds = (int(ours[-1][key]) if ours else 0 for key in ("episodes", "seconds"))
    for target in range(done + EVERY, episodes + 1, EVERY):
        if not folder.checkpoint.exists():
            seconds = 0  # the run begins anew
        options = [f"--run-dir={folder.path}", f"--seed={seed}", f"--episodes={target}"]
        usage = planet("train", task, *options, *(f"--set={each}" for each in PRESETS[preset]))[1]
        seconds += round(usage.ru_utime + usage.ru_stime)
        output = planet(
            "eval", folder.model, f"--episodes={EVALUATIONS}", f"--seed={seed}", "--json"
        )
        row = [
            task,
            preset,
            seed,
            target,
            seconds,
            round(np.mean(json.loads(output[0])["returns"])),
        ]
        with (RESULTS / "scores.csv").open("a") as file:
            print(*row, sep=",", file=file)
        print(*row, f"peak {usage.ru_maxrss / 1e3:.0f} MB", flush=True)


def summarise() -> None:
    curves = defaultdict(lambda: defaultdict(list))
    for row in sorted(rows(), key=lambda row: int(row["seed"])):
        curves[row["task"], row["preset"]][int(row["episodes"])].append(int(row["score"]))
    figure = Figure((11, 6), layout="constrained")
    plots = dict(zip(TASKS, figure.subplots(2, 3, sharex=True, sharey=True).flat, strict=True))
    for (task, preset), curve in sorted(curves.items()):
        episodes = sorted(curve)
        print(f"{task:20} {preset:18}", *(f"{count}: {curve[count]}" for count in episodes))
        if task in plots and preset == "default":
            low, mean, high = ([of(curve[n]) for n in episodes] for of in (min, np.mean, max))
            plots[task].plot(episodes, mean, marker="o")
            plots[task].fill_between(episodes, low, high, alpha=0.25)
    last = [curves[task, "default"][100] for task in TASKS]
    if all(last):
        means = np.mean([*zip(*last, strict=False)], 1).round()
        print(f"Mean of the six tasks: {np.mean([*map(np.mean, last)]):.0f}; by seed: {means}")
    for task, plot in plots.items():
        plot.set(title=task, ylim=(0, 1000), xticks=range(0, 101, EVERY))
    figure.supxlabel("Episodes")
    figure.supylabel("Score: mean and range over seeds")
    figure.savefig(RESULTS / "curves.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="*", default=TASKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=["default"])
    parser.add_argument("--episodes", type=int, default=100)
    args = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    with suppress(FileExistsError), (RESULTS / "scores.csv").open("x") as file:
        print(*COLUMNS, sep=",", file=file)
    for seed, preset, task in product(args.seeds, args.presets, args.tasks):
        folder = RunFolder(args.folder / f"{task}-{preset}-{seed}")
        with suppress(PlanetError), folder.locked("benchmark"):  # else another has this run
            run(folder, task, preset, seed, args.episodes)
    summarise()


if __name__ == "__main__":
    main()
