"""The whole loop: controller, recorder and learner, and the bridge for a simulated task."""

from launch import LaunchDescription

from planet_ros.cli.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description(
        "control",
        "config",
        "model",
        "run_dir",
        "sim",
        "learn",
        "fresh",
        "clock",
        "namespace",
        "episodes",
        "seed",
    )
