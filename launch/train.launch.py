"""The learner, and with `record:=true` the recorder, for a controller that runs elsewhere."""

from launch import LaunchDescription

from planet_ros.launching.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description("train", "config", "model", "run_dir", "sim", "record", "fresh", "namespace")
