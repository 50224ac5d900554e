"""Entry points of the nodes: `python -m planet_ros.launching.node_main ROLE --ros-args ...`."""

import importlib
import os
import signal
import sys
import threading
from functools import partial

from planet_ros.errors import BAD_INPUT, PlanetError

ROLES = {
    "controller": ("planet_ros.nodes.controller.node", "Controller"),
    "recorder": ("planet_ros.nodes.recorder", "Recorder"),
    "learner": ("planet_ros.nodes.learner", "LearnerNode"),
    "watchdog": ("planet_ros.nodes.watchdog", "Watchdog"),
    "rover": ("planet_sim.rover.node", "RoverNode"),
    "bridge": ("planet_sim.bridge", "Bridge"),
}


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C, Ctrl-\\, SIGTERM or a closed terminal sets, in place of raising."""
    done = threading.Event()

    def handle(*_: object) -> None:
        # From another thread, as the handler may interrupt code that holds the event's lock.
        if not done.is_set():
            threading.Thread(target=done.set).start()

    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, handle)
    return done


def main(role: str) -> int:
    done, launcher = stop_on_signals(), os.getppid()  # before the slow imports
    module, name = ROLES[role]
    if role == "learner":  # its imports take seconds, which a restarting recorder needs more
        os.nice(10)
    try:
        from planet_ros.nodes.base import run

        run(getattr(importlib.import_module(module), name), done, launcher)
    except (PlanetError, OSError) as error:
        print(f"planet {role}: {error}", file=sys.stderr)
        return BAD_INPUT
    finally:
        # Python restores the default handlers as it ends, and a launcher may signal twice.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
    return 0


controller, recorder, learner, watchdog, bridge = (
    partial(main, role) for role in ROLES if role != "rover"
)

if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
