"""The bridge alone: a simulated robot under /planet_sim."""

from launch import LaunchDescription

from planet_ros.launching.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description("sim", "config", "clock", "namespace", "episodes", "seed")
