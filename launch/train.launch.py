"""The learner alone: it trains on the run folder's bags, and publishes weights."""

from launch import LaunchDescription

from planet_ros.cli.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description("train", "config", "model", "run_dir", "sim", "fresh", "namespace")
