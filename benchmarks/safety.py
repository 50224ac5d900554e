"""Stop latencies, kills and the soak, with real processes and the default safety settings.

    PYTHONPATH=test python benchmarks/safety.py {stops,kills} NEW_FOLDER
    PYTHONPATH=test python benchmarks/safety.py soak NEW_FOLDER --model ROVER_MODEL

Use a DDS domain with no robot on it.
"""

import argparse
import json
import os
import random
import signal
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import groupby, pairwise
from pathlib import Path
from unittest.mock import patch

import numpy as np
from geometry_msgs.msg import Twist, Vector3
from sensor_msgs.msg import Image
from std_msgs.msg import Bool

from planet_ros.bags.find import find_bags
from planet_ros.config import build
from planet_ros.dataset.cache import read_episodes
from planet_ros.errors import PlanetError
from planet_ros.files import write_atomically
from planet_ros.middleware import dds_profile
from planet_ros.robot.records import CommandSource
from planet_ros.store.model_file import ModelFile
from planet_sim.rover import NAMESPACE
from rig import Launch, Probe, until
from robots import BASE, Base, steps_heard
from support import untrained_weights

TIMINGS = ("safety.", "control.timeout", "control.budget")
ROBOT = {key: value for key, value in BASE.items() if not key.startswith(TIMINGS)} | {
    "rate": 10,
    "reward.peak": 5000,
}
TRIALS, KILLS = 5, 20
# The rover's limits, for 30 s each: free, at rest, and unable to turn away from a wall.
FREE, RESTING = ([-0.3, -1.5], [0.5, 1.5]), ([0.0, 0.0], [0.0, 0.0])
SOAK_PHASES = [FREE, FREE, RESTING, FREE, ([0.0, 0.0], [0.5, 0.0]), ([0.0, -0.1], [0.5, 0.1])]


def start(folder: Path, probe: Probe, stack: ExitStack, *arguments: str) -> Launch:
    write_atomically(folder / "start.safetensors", untrained_weights(build(ROBOT)).to_bytes())
    (folder / "robot.yaml").write_text(json.dumps(ROBOT))
    given = [folder / "robot.yaml", f"--run-dir={folder}", f"--model={folder}/start.safetensors"]
    launch = Launch.planet_run([*given, *arguments], folder / "log")
    stack.callback(lambda: launch.members() and launch.kill())
    launch.wait_for("inactive")
    time.sleep(4)  # for the other nodes to load
    probe.activate()
    return launch


def stops(args: argparse.Namespace, probe: Probe, stack: ExitStack) -> dict[str, object]:
    """Milliseconds from each cause to the robot's first stop command: the median and the most."""
    robot, button = Base(probe), probe.node.create_publisher(Bool, "/estop", 10)
    person, beacon = probe.node.create_publisher(Twist, "/cmd_vel", 10), []
    delays, grain = defaultdict(list), np.random.default_rng(0).integers(90, 99, (8, 96, 128, 3))

    def mend():
        robot.blind, robot.stamp = lambda *_: False, lambda: time.time_ns() // 1000
        robot.picture = lambda: grain[robot.frames % 7].astype(np.uint8)

    def measure(name, cause, since=None):
        mend()
        probe.trigger("deactivate")
        probe.activate()
        robot.moves()
        time.sleep(random.uniform(0, 0.1))
        count, began = len(robot.commands), time.monotonic()
        cause()
        robot.is_stopped_and_then_left_alone()
        stopped = robot.times[robot.commands.index(0, count)]
        delays[name].append(1e3 * (stopped - (since() if since else began)))

    def show(picture):
        return lambda: setattr(robot, "picture", lambda: picture.astype(np.uint8))

    def halve_the_frame_rate():  # with a queue behind it, which grows by half a second a second
        began = robot.stamp()
        robot.stamp = lambda: (began + time.time_ns() // 1000) // 2

    def say_false():
        beacon.append(time.monotonic())
        button.publish(Bool(data=False))

    def take_over():
        """The time to the controller's last command, which need not be a stop."""
        mend()
        probe.activate()
        robot.moves()
        time.sleep(random.uniform(0, 0.1))
        began = time.monotonic()
        person.publish(Twist(angular=Vector3(z=9.0)))
        robot.is_left_alone()
        delays["teleop"].append(1e3 * (robot.times[-1] - began))

    for _ in range(TRIALS):
        mend()
        launch = start(args.folder, probe, stack, "--no-learn")
        controller, group = launch.node("controller"), partial(os.killpg, launch.process.pid)
        measure(
            "camera", lambda: setattr(robot, "blind", lambda *_: True), lambda: robot.last_frame
        )
        measure("frozen", show(grain[7]))
        measure("black", show(grain[7] // 16))
        measure("resized", show(grain[7, :48]))
        measure("late", halve_the_frame_rate)
        measure("estop", lambda: button.publish(Bool(data=True)))
        button.publish(Bool(data=False))
        until(lambda: probe.trigger("reset_estop"))
        take_over()
        measure("sigstop", controller.suspend)
        controller.resume()
        measure("ctrl_z", partial(group, signal.SIGSTOP))
        group(signal.SIGCONT)
        timer = probe.node.create_timer(0.1, say_false)
        time.sleep(2)
        measure("estop_silent", timer.cancel, lambda: beacon[-1])
        timer.reset()
        measure("sigkill", controller.kill)
        launch.finish()
        launch = start(args.folder, probe, stack, "--no-learn")
        measure("ctrl_backslash", partial(os.killpg, launch.process.pid, signal.SIGQUIT))
        launch.finish()
        probe.node.destroy_timer(timer)
    return {name: np.percentile(each, [50, 100]).round(1).tolist() for name, each in delays.items()}


def kills(args: argparse.Namespace, probe: Probe, stack: ExitStack) -> dict[str, object]:
    Base(probe)
    steps, learner = steps_heard(probe), probe.figures("/learner")
    settings = ["record.max_seconds=4", "training.seed_episodes=2", "gate.hold_every=2"]
    settings += ["training.updates=10"]  # so that many kills come while it writes
    launch = start(args.folder, probe, stack, *(f"--set={each}" for each in settings))
    until(lambda: int(learner.get("model_version", 0)) > 1)
    loaded, first, moments = 0, int(learner["updates"]), []
    for count in range(1, KILLS + 1):
        for role in ("recorder", "learner"):
            time.sleep(random.uniform(0, 3))
            launch.node(role).kill()
            moments += [len(steps)] * (role == "recorder")
            loaded += sum(bool(ModelFile.read(each)) for each in args.folder.rglob("*.safetensors"))
        until(lambda count=count: launch.output.count("resumed at update") >= count)
    launch.interrupt()
    # A step is kept if it can be learned from, with its frame and its reward.
    places, kept = {step.stamp: place for place, step in enumerate(steps)}, set()
    for bag in find_bags(args.folder / "bags"):
        with suppress(PlanetError):
            for episode in read_episodes(bag, build(ROBOT))[0]:
                kept.update(range(places[episode.end] - episode.steps + 1, places[episode.end] + 1))
    runs = groupby(range(1, len(steps) - 1), kept.__contains__)
    holes = [len(list(run)) / ROBOT["rate"] for is_kept, run in runs if not is_kept]
    unsaved = [(at - 1 - max(each for each in kept if each < at)) / ROBOT["rate"] for at in moments]
    return _ticks(steps) | {
        "most_lost_before_a_kill_s": max(unsaved),
        "model_files_loaded": loaded,
        "updates_first_last": [first, int(learner["updates"])],
        "longest_holes_s": sorted(holes, reverse=True)[:KILLS],
    }


def soak(args: argparse.Namespace, probe: Probe, stack: ExitStack) -> dict[str, object]:
    """Memory is each process's own pages, without mapped files such as the replay."""
    steps, said = steps_heard(probe, NAMESPACE), probe.figures(f"{NAMESPACE}/controller")
    pictures = probe.listen(Image, f"{NAMESPACE}/frame", lambda each: hash(bytes(each.data)))
    rover = Launch(
        [sys.executable, "-m", "planet_ros", "rover", "--seed=2000"], args.folder / "rover"
    )
    given = ["rover", f"--run-dir={args.folder}", f"--model={args.model}"]
    launch = Launch.planet_run(given, args.folder / "log")
    for each in (rover, launch):
        stack.callback(each.interrupt)
    time.sleep(8)
    probe.activate(f"{NAMESPACE}/controller")
    nodes = {role: launch.node(role) for role in ("controller", "watchdog", "recorder", "learner")}
    nodes["helper"] = launch.node("planet_ros.nodes.controller.io_process")
    memory, began, phase = defaultdict(list), time.monotonic(), None
    while (elapsed := time.monotonic() - began) < 60 * args.minutes:
        if phase != (phase := SOAK_PHASES[int(elapsed // 30) % len(SOAK_PHASES)]):
            for name, value in zip(("safety.low", "safety.high"), phase, strict=True):
                assert probe.set_parameter(name, value, f"{NAMESPACE}/controller")
        for role, process in nodes.items():
            memory[role].append(((used := process.memory_info()).rss - used.shared) / 1e6)
        time.sleep(1)
    return _ticks(steps) | {
        "state": said["state"],
        "stops": said["stops"],
        "ticks_still": sum(still := [a == b for a, b in pairwise(pictures)]),
        "ticks_still_though_commanded": sum(
            same and max(map(abs, step.motion)) > 0.1
            for same, step in zip(still, steps[1:], strict=False)
        ),
        "swaps": launch.output.count("swap: model"),
        "reached_missed": [
            rover.output.count(f"{each} the marker") for each in ("reached", "missed")
        ],
        "peak_mb_by_sixth": {
            role: [round(max(part)) for part in np.array_split(sizes, 6)]
            for role, sizes in memory.items()
        },
    }


def _ticks(steps: list) -> dict[str, object]:
    steps = steps[: -1 if steps[-1].source is CommandSource.STOP else None]
    intervals = np.diff([step.stamp for step in steps]) / 1e3
    return {
        "ticks": dict(Counter(step.source.name for step in steps)),
        "first_missed": [place for place, step in enumerate(steps) if step.source][:9],
        "longest_interval_error_ms": round(
            float(np.abs(intervals - np.median(intervals)).max()), 1
        ),
    }


def main() -> None:
    jobs = {job.__name__: job for job in (stops, kills, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model")
    parser.add_argument("--minutes", type=float, default=30)
    args = parser.parse_args()
    args.folder.mkdir(parents=True)
    with patch.dict(os.environ, dds_profile()):  # for the robot, and not for the nodes
        probe = Probe()
    with closing(probe), ExitStack() as stack:
        print(json.dumps(jobs[args.job](args, probe, stack)))


if __name__ == "__main__":
    main()
