"""`planet run`: start the nodes of a launch file, without `ros2`."""

import argparse
import math
from pathlib import Path

from planet_ros.launching.describe import describe, prepare
from planet_ros.launching.node_main import stop_on_signals
from planet_ros.launching.supervisor import require_ros, supervise
from planet_ros.store.run_folder import RunFolder


def main(args: argparse.Namespace) -> int:
    done = stop_on_signals()
    require_ros()
    config = prepare(args, args.launch)
    bags = RunFolder(config.run.dir).bags
    before = set(bags.glob("*"))
    print(f"Run folder: {config.run.dir}", flush=True)
    status = supervise(describe(config), done, math.inf if args.duration is None else args.duration)
    if args.gif and not status:
        from planet_ros.report.animation import save_gif

        save_gif(sorted(set(bags.glob("[!.]*")) - before), config, Path(args.gif).expanduser())
        print(f"GIF: {args.gif}")
    return status
