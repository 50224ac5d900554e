"""Times the parts of the loop on this machine, with untrained models and made-up data."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from planet_ros.agent import Agent
from planet_ros.bags.find import find_bags
from planet_ros.config import Config, build, flatten
from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.dataset.cache import read_episodes
from planet_ros.learning.simulated import collect
from planet_ros.learning.trainer import Trainer
from planet_ros.model.hardware import compute_dtype, planning_threads
from planet_ros.model.losses import Batch
from planet_ros.model.world import WorldModel
from planet_ros.planning.tuning import pack
from planet_ros.robot.frames import shrink, to_frame
from planet_ros.robot.images import read_picture

ACTIONS = 6
ROS_MS = 1.5  # allowed per tick for receiving a frame, and publishing
Figures = dict[str, Any]


def milliseconds(work: Callable[[], object], seconds: float = 2.0) -> tuple[float, float]:
    """The median and 99th percentile of at least two calls, after one to warm up."""
    work()
    times: list[float] = []
    while len(times) < 2 or sum(times) < seconds:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    median, p99 = 1e3 * np.percentile(times, [50, 99])
    return float(median), float(p99)


def _compare(tuned: Callable[[], object], plain: Callable[[], object]) -> Figures:
    median, p99 = milliseconds(tuned, 3)
    with FlopCounterMode(display=False) as counter:
        plain()
    return {
        "threads": torch.get_num_threads(),
        "median_ms": median,
        "p99_ms": p99,
        "plain_fp32_ms": milliseconds(plain)[0],
        "gflop_per_s": counter.get_total_flops() / median / 1e6,
        "cpu_matrix_gflop_per_s": matrix_rate(),
    }


@torch.inference_mode()
def matrix_rate() -> float:
    """GFLOP/s of one 1000 x 400 x 600 product on the CPU's fastest path."""
    dtype = compute_dtype("auto")
    layer = nn.Sequential(nn.Linear(400, 600, dtype=dtype))
    pack(layer, 1000)
    median, _ = milliseconds(partial(layer, torch.randn(1000, 400, dtype=dtype)), 0.3)
    return 2 * 1000 * 400 * 600 / median / 1e6


def planning(preset: str) -> Figures:
    """`Agent.act`, on as many threads as the controller would use."""
    agent, threads = Agent.untrained(preset, ACTIONS), torch.get_num_threads()
    plain = Agent(agent.model, agent.config, tuned=False)
    torch.set_num_threads(planning_threads(agent.config))
    frame = shrink(_scene(), agent.config.frame_shape)
    figures = _compare(partial(agent.act, frame), partial(plain.act, frame))
    torch.set_num_threads(threads)
    return figures | {"device": agent.rollout.device.type}


def training(preset: str) -> Figures:
    config = Agent.untrained(preset, ACTIONS).config
    slow = build(flatten(config) | {"training.precision": "fp32", "training.device": "cpu"})
    batch = Batch.blank(config, config.training.batch)
    for column in (batch.actions, batch.rewards):
        column.uniform_()
    batch.frames.random_()
    tuned, plain = (Trainer(WorldModel(each), each) for each in (config, slow))
    figures = _compare(partial(tuned.update, batch), partial(plain.update, batch))
    return figures | {"device": tuned.device.type}


def _scene() -> Any:
    """A 640 x 480 picture with about as much detail as a photograph."""
    coarse = np.random.default_rng(0).integers(256, size=(60, 80, 3), dtype=np.uint8)
    return cv2.resize(coarse, (640, 480), interpolation=cv2.INTER_CUBIC)


def decoding() -> Figures:
    """Milliseconds from a 640 x 480 message to the model's frame, on one thread."""
    cv2.setNumThreads(1)
    picture, config = _scene(), build({})
    raw = SimpleNamespace(
        encoding="bgr8", width=640, height=480, step=1920, is_bigendian=0, data=picture.tobytes()
    )
    jpeg = SimpleNamespace(format="jpeg", data=cv2.imencode(".jpg", picture)[1])

    def median(message: Any) -> float:
        return milliseconds(lambda: to_frame([read_picture(message, config.camera)], config), 0.5)[
            0
        ]

    return {"raw_ms": median(raw), "jpeg_ms": median(jpeg)}


def ingest(config: Config, steps: int = 600) -> Figures:
    """From a bag of the recorder's to an episode."""
    frame, counter = shrink(_scene(), config.frame_shape), iter(range(1, steps + 1))
    robot = SimpleNamespace(
        reset=lambda seed: (frame, {}),
        step=lambda command: (frame, 0.0, False, next(counter) == steps, {}),
    )
    with tempfile.TemporaryDirectory() as folder:
        path, _ = collect(ExplorationPolicy(config), robot, config, 0, Path(folder))
        median, _ = milliseconds(lambda: read_episodes(find_bags(path)[0], config), 0.5)
    return {"steps_per_s": steps / median * 1e3}


def start_up() -> Figures:
    def seconds(*arguments: str) -> float:
        run = partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)
        return milliseconds(run, 0)[0] / 1e3

    script = "from planet_ros import Agent; Agent.untrained().plan()"
    return {"help_s": seconds("-m", "planet_ros", "--help"), "first_plan_s": seconds("-c", script)}


def control_rate(plan: Figures, decoded: Figures) -> float:
    """The rate in Hz at which 99% of ticks fit a raw VGA frame and a full plan."""
    return float(1e3 / (plan["p99_ms"] + decoded["raw_ms"] + ROS_MS))
