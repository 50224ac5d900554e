"""The whole loop: controller, recorder and learner, and the watchdog or the simulator's bridge."""

from launch import LaunchDescription

from planet_ros.launching.ros_launch import description


def generate_launch_description() -> LaunchDescription:
    return description(
        "control",
        "config",
        "model",
        "run_dir",
        "sim",
        "learn",
        "record",
        "shadow",
        "use_sim_time",
        "fresh",
        "clock",
        "namespace",
        "episodes",
        "seed",
    )
