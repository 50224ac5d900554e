"""Runs the nodes, then reports scores, tick timing, swaps and memory from the run's own bags.

    python benchmarks/live.py RUN_DIR [arguments of `planet run`]

Use an idle machine, and a new run folder.
"""

import json
import subprocess
import sys
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from planet_ros.bags.find import find_bags
from planet_ros.robot.records import CommandSource, Score, Step

MISSED = (CommandSource.HURRIED, CommandSource.REPEATED, CommandSource.STOP)


def run(folder: Path, arguments: list[str]) -> dict[str, list[float]]:
    """Each node's resident memory in MB, once a second."""
    command = [sys.executable, "-m", "planet_ros", "run", f"--run-dir={folder}", *arguments]
    launcher = psutil.Popen([*command, "--set=record.topics=[action]"], stdout=subprocess.DEVNULL)
    memory = defaultdict(list)
    while launcher.poll() is None:
        with suppress(psutil.Error, IndexError):
            for node in launcher.children():
                memory[node.cmdline()[3]].append(node.memory_info().rss / 1e6)
        time.sleep(1)
    if launcher.returncode:
        sys.exit(launcher.returncode)
    return memory


def read(folder: Path) -> dict[str, object]:
    steps, sent, returns = [], [], defaultdict(list)
    for bag in find_bags(folder / "bags"):
        total = None
        for message in bag.read(lambda _, kind: kind.endswith("MultiArray")):
            match message.topic.rpartition("/")[2]:
                case "step":
                    steps.append(Step.unpack(message.parse().data))
                case "score":
                    total = Score(*message.parse().data).total
                case "action":
                    sent.append(message.sent / 1e6)
        if total is not None and steps[-1].last and steps[-1].has_frame:
            returns["noisy" if steps[-1].noise else "noise_free"].append(round(total, 1))
    # What follows the last frame is the run's shutdown.
    end = max(place for place, step in enumerate(steps) if step.has_frame) + 1
    steps, intervals = steps[:end], np.diff(sorted(sent)[:end])
    jitter = np.abs(intervals - np.median(intervals))
    ages = [1e3 * step.frame_age for step in steps if step.has_frame]
    kinds = Counter(step.source.name for step in steps)
    return {
        "returns": returns,
        "mean_returns": {name: round(float(np.mean(each)), 1) for name, each in returns.items()},
        "ticks": len(steps),
        "missed_ticks": {kind.name: kinds[kind.name] for kind in MISSED},
        "swaps": len({step.version for step in steps}) - 1,
        "period_ms": round(float(np.median(intervals)), 3),
        "interval_error_ms_p99_max": np.percentile(jitter, [99, 100]).round(2).tolist(),
        "frame_to_command_ms_p50_p99": np.percentile(ages, [50, 99]).round(2).tolist(),
    }


def main() -> None:
    folder, began = Path(sys.argv[1]), time.monotonic()
    memory = run(folder, sys.argv[2:])
    figures = {"seconds": round(time.monotonic() - began), **read(folder)}
    for role, sizes in memory.items():
        figures[f"{role}_peak_mb_by_fifth"] = [round(max(x)) for x in np.array_split(sizes, 5)]
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
