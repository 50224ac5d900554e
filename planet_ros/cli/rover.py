"""`planet rover`: the simulated wheeled robot, live or recorded."""

import argparse
import math
from pathlib import Path

from planet_ros.config import build
from planet_ros.launching.describe import describe
from planet_ros.launching.node_main import stop_on_signals
from planet_ros.launching.supervisor import require_ros, supervise


def main(args: argparse.Namespace) -> int:
    from planet_sim.rover import NAMESPACE
    from planet_sim.rover.teleop import record

    if args.record:
        bags = record(Path(args.record).expanduser(), 60 * args.minutes, args.seed, args.messy)
        print(f"{len(bags)} bags in {args.record}")
        return 0
    require_ros()
    settings = {"run.nodes": ["rover"], "run.namespace": NAMESPACE, "run.token": "rover"}
    config = build(settings | {"seed": args.seed, "sim.messy": args.messy})
    return supervise(describe(config), stop_on_signals(), math.inf)
