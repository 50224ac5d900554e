"""Holds a control rate on 640x480 frames from a camera in another process, and reports the timing.

    python benchmarks/rate.py RUN_DIR RATE [--learn]

The model is untrained, with six actions. Use an idle machine, and a DDS domain with no robot on it.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from live import read
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Float64MultiArray

from planet_ros import Agent
from planet_ros.config import build
from planet_ros.files import write_atomically
from planet_ros.middleware import dds_profile
from planet_ros.nodes.base import image_message
from planet_ros.robot.commands import MotionScale
from planet_ros.store.model_file import ModelFile

NAMESPACE = "planet_benchmark"


def launch(args: argparse.Namespace) -> subprocess.Popen:
    settings = MotionScale.unit_settings(6) | {
        "rate": args.rate,
        "control.budget": 0.85 / args.rate,
        "record.topics": ["action"],
        "record.max_seconds": 2,  # so that the learner soon has work
    }
    model = Agent.untrained(action_size=6).model
    weights = ModelFile(build(settings), model.to_arrays(), run="benchmark", version=1)
    write_atomically(args.folder / "start.safetensors", weights.to_bytes())
    (args.folder / "robot.yaml").write_text(json.dumps(settings))
    command = [sys.executable, "-m", "planet_ros", "run", args.folder / "robot.yaml"]
    command += [f"--run-dir={args.folder}", f"--model={args.folder}/start.safetensors"]
    command += [f"--namespace={NAMESPACE}", "--learn" if args.learn else "--no-learn"]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL)


def be_the_robot(rate: float, seconds: float) -> None:
    os.environ.update(dds_profile())
    rclpy.init()
    node = rclpy.create_node("camera", namespace=NAMESPACE)
    camera = node.create_publisher(Image, "image", rclpy.qos.qos_profile_sensor_data)
    reward = node.create_publisher(Float64, "reward", 10)
    node.create_subscription(Float64MultiArray, "action", lambda _: None, 1)
    client = node.create_client(ChangeState, "controller/change_state")
    client.wait_for_service()
    time.sleep(8)  # for the other nodes to load
    request = ChangeState.Request(transition=Transition(id=Transition.TRANSITION_ACTIVATE))
    answer = None
    pictures = np.random.default_rng(0).integers(256, size=(8, 480, 640, 3), dtype=np.uint8)
    messages = [image_message(picture, stamp=0) for picture in pictures]
    began, count, end = time.monotonic(), 0, math.inf
    while count < end:
        count += 1
        time.sleep(max(0, began + count / rate - time.monotonic()))
        camera.publish(messages[count % len(messages)])
        reward.publish(Float64(data=count % len(messages) / 8))
        if end == math.inf:  # activation is refused until the frames have been checked
            answer = answer or client.call_async(request)
            rclpy.spin_once(node, timeout_sec=0)
            if answer.done():
                end, answer = count + rate * seconds if answer.result().success else end, None
    rclpy.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("rate", type=float)
    parser.add_argument("--learn", action="store_true")
    parser.add_argument("--seconds", type=float, default=60)
    args = parser.parse_args()
    launcher = launch(args)
    try:
        be_the_robot(args.rate, args.seconds)
    finally:
        launcher.terminate()
        launcher.wait()
    print(json.dumps(read(args.folder)))


if __name__ == "__main__":
    main()
