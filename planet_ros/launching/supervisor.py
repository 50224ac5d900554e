"""Starts a launch's processes, watches them, and ends them together."""

import importlib.util
import os
import subprocess
import sys
import threading
import time

from planet_ros.errors import BAD_INPUT, PlanetError
from planet_ros.launching.process import Process

GRACE_SECONDS = 20  # for a node to end, after which it is killed


def require_ros() -> None:
    if not importlib.util.find_spec("rclpy"):
        raise PlanetError("the nodes need ROS 2; source it, or run `make setup` for PyPI's builds")


def supervise(processes: list[Process], done: threading.Event, duration: float) -> int:
    end = time.monotonic() + duration
    children: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for process in processes:
            children[process.role] = _start(process)
        while not done.wait(0.02) and time.monotonic() < end:
            for process in processes.copy():
                if (status := children[process.role].poll()) is None:
                    continue
                if status not in (0, BAD_INPUT):  # after bad input it has said why itself
                    print(f"planet: {process.explain(status)}", file=sys.stderr)
                if process.restarts_after(status):
                    children[process.role] = _start(process)
                elif status and process.expendable:
                    processes.remove(process)
                else:
                    return status if status >= 0 else 1
        return 0
    finally:
        _end(list(children.values()))


def _start(process: Process) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "planet_ros.launching.node_main", process.role, "--ros-args"]
    command += ["-r", f"__ns:={process.namespace}", *process.ros_arguments]
    return subprocess.Popen(command, env=os.environ | process.environment, stdin=subprocess.DEVNULL)


def _end(children: list[subprocess.Popen[bytes]]) -> None:
    for child in children:
        child.terminate()
    end = time.monotonic() + GRACE_SECONDS
    for child in children:
        try:
            child.wait(end - time.monotonic())
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
