"""How soon a learner is ready on hours of bags: at its first start, and at its second.

    PYTHONPATH=test python benchmarks/restart.py SCRATCH_FOLDER HOURS

Each bag is a minute of teleop at 10 Hz, labelled by a reward function. The cache takes 0.45 GB an
hour. Each start is a new process, timed from before its imports.
"""

import json
import logging
import subprocess
import sys
import time
from pathlib import Path

BEGAN = time.perf_counter()
SETTINGS = {"command.high": [1], "reward.inputs": ["/reward"], "gate.held_share": 0.1}


def record(folder: Path, minutes: int) -> None:
    from drives import at, picture, twist, write
    from planet_ros.bags.messages import build_message
    from planet_ros.config.interfaces import FLOAT

    minute = []
    for step in range(600):
        minute.append(at(step / 10, "/camera", picture(step % 251)))
        minute.append(at(step / 10 + 0.02, "/cmd_vel", twist(step % 7 / 7)))
        minute.append(at(step / 10 + 0.05, "/reward", build_message(FLOAT, step % 5)))
    for number in range(minutes):
        times = (each.sent + number * 60 * 10**9 for each in minute)
        write(folder, (m._replace(received=t, sent=t) for m, t in zip(minute, times, strict=True)))


def start(folder: Path) -> None:
    import psutil

    from drives import BASE
    from planet_ros.bags.find import require_bags
    from planet_ros.config import build
    from planet_ros.learning.learner import Learner
    from planet_ros.store.run_folder import RunFolder

    config = build(BASE | SETTINGS | {"reward.function": f"{folder}/task.py:reward"})
    learner = Learner(config, RunFolder(folder / "run"))
    learner.take(require_bags(folder / "bags"))
    assert learner.ready
    seconds, memory = time.perf_counter() - BEGAN, psutil.Process().memory_info()
    learner.save()
    figures = {"steps": learner.dataset.steps, "ready_s": round(seconds, 1)}
    print(json.dumps(figures | {"heap_mb": round((memory.rss - memory.shared) / 1e6)}), flush=True)


def main() -> None:
    folder = Path(sys.argv[1]).absolute()
    if sys.argv[2] == "--start":
        logging.basicConfig(format="%(message)s")
        return start(folder)
    record(folder / "bags", round(60 * float(sys.argv[2])))
    (folder / "task.py").write_text("def reward(moment):\n    return moment['/reward'].data\n")
    for _ in range(2):
        subprocess.run([sys.executable, __file__, folder, "--start"], check=True)


if __name__ == "__main__":
    main()
