"""Subscribes to a simulation's live views as a viewer would, and counts what comes.

python benchmarks/watch.py SECONDS
"""

import sys
import time
from collections import Counter

import rclpy

from planet_ros.config.schema import SIM_NAMESPACE
from planet_ros.nodes.controller.plan_topics import TYPES


def main() -> None:
    rclpy.init()
    node, counts = rclpy.create_node("viewer", namespace=SIM_NAMESPACE), Counter()
    for name, kind in TYPES.items():
        node.create_subscription(kind, name, lambda _, name=name: counts.update([name]), 5)
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        rclpy.spin_once(node, timeout_sec=0.1)
    rclpy.shutdown()
    print(dict(counts))


if __name__ == "__main__":
    main()
