"""The recorder alone, for a controller that runs elsewhere."""

from launch import LaunchDescription

from planet_ros.launching.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description("record", "config", "run_dir", "sim", "namespace")
