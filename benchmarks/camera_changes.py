"""Scores simulated models under each camera change, into results/camera_changes.csv.

    python benchmarks/camera_changes.py [MODEL ...] [--episodes N]

A model's rows replace those of its task and seed. With no model it only prints the table.
"""

import argparse
import csv
import json
from collections import defaultdict

import numpy as np
from scores import RESULTS, planet

from planet_ros.store.model_file import ModelFile
from planet_sim.camera_changes import NO_CHANGE, OWN_RENDERING, TRAINED_KINDS, UNTRAINED_KINDS

FILE = RESULTS / "camera_changes.csv"


def read() -> dict[tuple[str, str], dict[str, int]]:
    scores = defaultdict(dict)
    for row in csv.DictReader(FILE.read_text().splitlines() if FILE.exists() else []):
        scores[row["task"], row["seed"]][row["change"]] = int(row["score"])
    return scores


def score(model: str, episodes: int) -> None:
    config = ModelFile.read(model).config
    options = [f"--episodes={episodes}", f"--seed={config.seed}", "--camera-changes", "--json"]
    result = json.loads(planet("eval", model, *options)[0])
    returns = {NO_CHANGE: result["returns"]} | result["camera_changes"]
    scores = read()
    scores[config.sim.task, str(config.seed)] = {k: round(np.mean(v)) for k, v in returns.items()}
    rows = [(*run, *entry) for run, entries in scores.items() for entry in entries.items()]
    with FILE.open("w") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [("task", "seed", "change", "score"), *rows]
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--episodes", type=int, default=4)
    args = parser.parse_args()
    for model in args.models:
        score(model, args.episodes)
    print("task, seed, clean, mean and worst of the eleven, the untrained kinds, own rendering")
    for run, scores in read().items():
        eleven = [scores[name] for name in TRAINED_KINDS]
        others = [scores[name] for name in (*UNTRAINED_KINDS, OWN_RENDERING)]
        print(*run, scores[NO_CHANGE], round(np.mean(eleven)), min(eleven), *others)


if __name__ == "__main__":
    main()
