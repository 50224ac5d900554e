"""Reads teleop bags of 640x480 at 30 Hz into the learner's replay, and reports speed and memory.

    PYTHONPATH=test python benchmarks/ingest.py SCRATCH_FOLDER [raw jpeg h264 hevc]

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
from planet_ros.bags.messages import build_header, build_image, build_message
from planet_ros.config.interfaces import COMPRESSED, FLOAT
from planet_ros.dataset.dataset import Dataset
from planet_ros.robot.frames import to_frame
from planet_ros.robot.images import read_picture
from planet_ros.robot.video import VideoDecoder, is_video
from planet_ros.store.run_folder import RunFolder
from videos import packets, recorded

ENCODERS = {"h264": "libx264", "hevc": "libx265"}


def pictures(count: int):
    """A picture as detailed as a photograph, which pans."""
    coarse = np.random.default_rng(0).integers(256, size=(60, 100, 3), dtype=np.uint8)
    scene = cv2.resize(coarse, (800, 480), interpolation=cv2.INTER_CUBIC)
    return [np.ascontiguousarray(scene[:, 4 * n : 4 * n + 640]) for n in range(count)]


def recording(seconds: int, form: str):
    """One second, over and over."""
    if form in ENCODERS:
        images = [
            recorded("", 0, each).parse() for each in packets(pictures(30), ENCODERS[form], 30)
        ]
    elif form == "jpeg":
        encoded = (cv2.imencode(".jpg", each)[1] for each in pictures(30))
        images = [build_message(COMPRESSED, build_header(0), form, each) for each in encoded]
    else:
        images = [build_image(each, 0, "bgr8") for each in pictures(30)]
    for frame in range(30 * seconds):
        yield at(frame / 30, "/camera", images[frame % 30])
        yield at(frame / 30, "/cmd_vel", twist(frame % 7))
        yield at(frame / 30, "/reward", build_message(FLOAT, frame % 5))


def live(form: str) -> None:
    """From a message to the model's frame."""
    config, decoder, times = base_config(), VideoDecoder(), []
    for message in recording(10, form):
        if message.topic == "/camera":
            image, began = message.parse(), time.perf_counter()
            picture = read_picture(
                decoder.decode(image) if is_video(image) else image, config.camera
            )
            to_frame([picture], config)
            times.append(1e3 * (time.perf_counter() - began))
    print(form, "ms a live frame, median and p99:", np.percentile(times, [50, 99]).round(1))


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
    cv2.setNumThreads(1)
    cases = [("MCAP", form) for form in sys.argv[2:] or ("raw", "jpeg", *ENCODERS)]
    for storage, form in cases if sys.argv[2:] else [*cases, ("SQLITE3", "raw")]:
        live(form)
        for seconds in (30, 300) if storage == "MCAP" else (30,):
            write_ros2(folder / "bag", recording(seconds, form), storage)
            os.sync()
            for file in (folder / "bag").iterdir():  # into the page cache
                with file.open("rb") as source, open(os.devnull, "wb") as sink:
                    shutil.copyfileobj(source, sink)
            print(storage, form, end=" ", flush=True)
            subprocess.run([sys.executable, __file__, folder, "--read"], check=True)
            for name in ("bag", "cache"):
                shutil.rmtree(folder / name)


if __name__ == "__main__":
    main()
