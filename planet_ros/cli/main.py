"""Arguments of the `planet` command."""

import argparse
import importlib
import logging
import math
import sys
from collections.abc import Callable, Sequence

from planet_ros.errors import BAD_INPUT, PlanetError

INTERRUPTED = 130
CONFIG_HELP = "a config file, a shipped one's name, a dm_control `domain-task` or a Gymnasium id"
REMOTE_COMMANDS = {
    "activate": "let the controller drive",
    "deactivate": "stop the robot, and leave the controller inactive",
    "reset-estop": "clear the e-stop, once it is released",
    "rollback": "drive with the previous model, and pause swaps",
    "pause-swaps": "keep the model that drives",
    "resume-swaps": "let new models swap in again",
}


def at_least(low: float, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) < math.inf:
            raise argparse.ArgumentTypeError(f"must be {low} or more")
        return value

    return number


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("planet", description="Learn control from a camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, module: str, summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(command=module)
        return sub

    run = command("run", "run", "start the nodes of a launch file, without `ros2`")
    nodes = command("nodes", "nodes", "check a launch, and print its nodes as JSON")
    train = command("train", "train", "learn in the simulator, or from bags")
    for sub in (run, nodes, train):
        if sub is train:
            sub.add_argument("config", metavar="CONFIG", help=CONFIG_HELP)
        else:
            sub.add_argument("config", metavar="CONFIG", nargs="?", help=CONFIG_HELP)
            sub.add_argument("--fresh", action="store_true", help="start with no model")
            sub.add_argument("--clock", choices=["realtime", "lockstep"], help="of a simulation")
            sub.add_argument("--namespace", help="of the nodes")
            sub.add_argument("--under", default="", help=argparse.SUPPRESS)  # PushRosNamespace's
            switch = argparse.BooleanOptionalAction
            sub.add_argument("--sim", action=switch, help="run the bridge (default: if sim.task)")
            sub.add_argument("--learn", action=switch, default=True, help="run the learner")
            sub.add_argument(
                "--record", action=switch, help="run the recorder (default: in control)"
            )
            sub.add_argument("--shadow", action="store_true", help="plan, but send no command")
            sub.add_argument("--use-sim-time", action="store_true", help="tick by /clock")
            launches = ["control", "record", "train", "sim"]
            sub.add_argument("--launch", choices=launches, default="control", help="whose nodes")
        sub.add_argument("--run-dir", metavar="DIR", required=sub is train, help="bags and models")
        sub.add_argument("--model", metavar="FILE", help="model to start from")
        sub.add_argument("--preset", choices=["default", "paper"], help="sizes and recipe")
        sub.add_argument("--seed", type=at_least(0), metavar="N", help="of all randomness")
        sub.add_argument(
            "--episodes",
            type=at_least(1),
            metavar="N",
            default=100 if sub is train else None,
            help="end after N simulated episodes" + (" in all (100)" if sub is train else ""),
        )
        sub.add_argument(
            "--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting"
        )
    run.add_argument("--duration", type=at_least(0, float), metavar="S", help="end after S seconds")
    run.add_argument("--gif", metavar="FILE", help="at the end, save the first episode's frames")
    train.add_argument("--bags", nargs="+", default=[], metavar="PATH", help="bags, or folders")
    train.add_argument(
        "--updates", type=at_least(1), metavar="N", help="on bags, in all for this reward"
    )

    evaluate = command("eval", "evaluate", "score a model in the simulator, with no noise")
    evaluate.add_argument("model", metavar="MODEL")
    evaluate.add_argument("--episodes", type=at_least(1), default=10, metavar="N", help="(10)")
    evaluate.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="of the starts")
    evaluate.add_argument("--module", default="", help="that registers its Gymnasium id")
    evaluate.add_argument(
        "--camera-changes", action="store_true", help="also in other light, with clutter, and so on"
    )
    inspect = command("inspect", "inspect", "show what a bag holds, and what can be learned")
    inspect.add_argument("bag", metavar="BAG", help="a bag, or a folder of bags")
    inspect.add_argument("--config", metavar="FILE", help="to count steps by (default: the draft)")
    inspect.add_argument("--draft", metavar="FILE", help="save the draft config, as a new file")
    inspect.add_argument("--picture", metavar="FILE", help="save a PNG of what the model will see")
    report = command("report", "report", "show a run's scores, predictions and timing, as HTML")
    report.add_argument("run_dir", metavar="RUN_DIR")
    report.add_argument("--out", metavar="FILE", help="(RUN_DIR/report.html)")
    report.add_argument("--model", metavar="FILE", help="to predict with (the run's newest)")
    report.add_argument("--config", metavar="FILE", help="for bags that no learner has read")
    models = command("models", "models", "list a run's models, pin one, or roll back to one")
    models.add_argument("run_dir", metavar="RUN_DIR")
    models.add_argument("--pin", metavar="VERSION", help="never prune it")
    models.add_argument("--unpin", metavar="VERSION", help="let it be pruned")
    models.add_argument("--roll-back", metavar="VERSION", help="drive with it, and pause swaps")
    rover = command("rover", "rover", "run a simulated wheeled robot, or record its driver")
    rover.add_argument("--record", metavar="DIR", help="write teleop bags there, with no ROS")
    rover.add_argument("--minutes", type=at_least(0.01, float), default=30, help="to record (30)")
    rover.add_argument("--seed", type=at_least(0), default=0, metavar="N", help="of the starts")
    rover.add_argument("--messy", action="store_true", help="an untidy room, with a green marker")
    bench = command("bench", "bench", "time planning, training, decoding and start-up here")
    status = command("status", "remote", "show the running nodes' state, and any trouble")
    status.add_argument("--namespace", help="of the nodes (default: all)")
    status.set_defaults(service="")
    for name, summary in REMOTE_COMMANDS.items():
        sub = command(name, "remote", summary)
        sub.add_argument("--namespace", help="of the controller (default: /)")
        sub.set_defaults(service=f"~/{name.replace('-', '_')}")
    for sub in (evaluate, inspect, bench, status, models):
        sub.add_argument("--json", action="store_true", help="print JSON")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(argv)
    logging.basicConfig(format="planet: %(message)s")
    try:
        return int(importlib.import_module(f"planet_ros.cli.{args.command}").main(args))
    except (PlanetError, OSError) as error:
        print(f"planet: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
