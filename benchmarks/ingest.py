"""Reads teleop bags of 640x480 at 30 Hz into the learner's replay, and reports speed and memory.

    PYTHONPATH=test python benchmarks/ingest.py SCRATCH_FOLDER

The longest raw bag takes 8 GB. Each is read in a new process, from a warm page cache.
"""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from drives import at, base_config, twist, write_ros2
from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import IMAGES, build_header, build_image, build_message
from planet_ros.config.interfaces import FLOAT
from planet_ros.dataset.dataset import Dataset
from planet_ros.store.run_folder import RunFolder


def recording(seconds: int, jpeg: bool):
    coarse = np.random.default_rng(0).integers(256, size=(30, 60, 80, 3), dtype=np.uint8)
    pictures = [cv2.resize(each, (640, 480), interpolation=cv2.INTER_CUBIC) for each in coarse]
    images = [
        build_message(IMAGES[1], build_header(0), "jpeg", cv2.imencode(".jpg", each)[1])
        if jpeg
        else build_image(each, 0, "bgr8")
        for each in pictures
    ]
    for frame in range(30 * seconds):
        yield at(frame / 30, "/camera", images[frame % 30])
        yield at(frame / 30, "/cmd_vel", twist(frame % 7))
        yield at(frame / 30, "/reward", build_message(FLOAT, frame % 5))


def read(folder: Path) -> None:
    began, data = time.perf_counter(), Dataset(base_config(), RunFolder(folder))
    data.take(find_bags(folder / "bag"))
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    figures = {"steps": data.steps, "seconds": round(seconds, 2), "peak_mb": round(peak)}
    print(json.dumps(figures | {"times_real_time": round(data.steps / 10 / seconds)}), flush=True)


def main() -> None:
    folder = Path(sys.argv[1])
    if sys.argv[2:] == ["--read"]:
        return read(folder)
    for storage, jpeg in (("MCAP", False), ("MCAP", True), ("SQLITE3", False)):
        for seconds in (30, 300) if storage == "MCAP" else (30,):
            write_ros2(folder / "bag", recording(seconds, jpeg), storage)
            os.sync()
            for file in (folder / "bag").iterdir():  # into the page cache
                with file.open("rb") as source, open(os.devnull, "wb") as sink:
                    shutil.copyfileobj(source, sink)
            print(storage, "jpeg" if jpeg else "raw", end=" ", flush=True)
            subprocess.run([sys.executable, __file__, folder, "--read"], check=True)
            for name in ("bag", "cache"):
                shutil.rmtree(folder / name)


if __name__ == "__main__":
    main()
