"""`planet bench`: how fast this machine plans and trains."""

import argparse
import json
from collections.abc import Callable
from functools import partial

from tqdm import tqdm

from planet_ros.config import build
from planet_ros.config.presets import PRESETS
from planet_ros.learning import benchmark
from planet_ros.model.hardware import compute_dtype
from planet_ros.robot.commands import MotionScale

Job = Callable[[], benchmark.Figures]
HEADING = (
    "                device threads  median ms     p99 ms  plain fp32 ms  GFLOP/s  CPU matrix rate"
)
ROW = (
    "{name:16}{device:7}{threads:7}{median_ms:11.1f}{p99_ms:11.1f}{plain_fp32_ms:15.1f}"
    "{gflop_per_s:9.0f}{cpu_matrix_gflop_per_s:17.0f}"
)


def main(args: argparse.Namespace) -> int:
    timed: dict[str, Job] = {f"{name} plan": partial(benchmark.planning, name) for name in PRESETS}
    timed |= {f"{name} update": partial(benchmark.training, name) for name in PRESETS}
    others: dict[str, Job] = {
        "decode": benchmark.decoding,
        "ingest": partial(benchmark.ingest, build(MotionScale.unit_settings(benchmark.ACTIONS))),
        "start-up": benchmark.start_up,
    }
    results = {name: job() for name, job in tqdm([*timed.items(), *others.items()], "timing")}
    results["control rate"] = {
        name: benchmark.control_rate(results[f"{name} plan"], results["decode"]) for name in PRESETS
    }
    precision = str(compute_dtype("auto")).removeprefix("torch.")
    if args.json:
        print(json.dumps({"cpu precision": precision} | results))
        return 0
    print(HEADING, *(ROW.format(name=name, **results[name]) for name in timed), sep="\n")
    print(f"\nThe CPU computes in {precision}.")
    print(
        "A 640x480 frame takes {raw_ms:.2f} ms raw, {jpeg_ms:.2f} ms as JPEG.".format(
            **results["decode"]
        )
    )
    print("Bags are read at {steps_per_s:.0f} steps a second.".format(**results["ingest"]))
    print(
        "Start-up: {help_s:.2f} s to --help, {first_plan_s:.1f} s to a plan.".format(
            **results["start-up"]
        )
    )
    rates = results["control rate"]
    print(
        "Highest control rate: {default:.0f} Hz (default), {paper:.1f} Hz (paper).".format(**rates)
    )
    return 0
