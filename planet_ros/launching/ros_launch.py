"""The body of the launch files.

`ros2 launch` may run on the system's Python, which has none of this package's libraries. So the
installed `planet nodes` does the checking, and this only starts what it prints.
"""

import json
import signal
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_prefix, get_package_share_directory
from launch import LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    GroupAction,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.event_handlers import OnShutdown
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch_ros.actions import Node

from planet_ros.errors import PlanetError
from planet_ros.launching.process import Process

# What true and false become.
SWITCHES = {name: [f"--{name}", f"--no-{name}"] for name in ("sim", "learn", "record")}
SWITCHES |= {"fresh": ["--fresh"], "shadow": ["--shadow"], "use_sim_time": ["--use-sim-time"]}
ARGUMENTS = {
    "config": "Config file, a shipped one's name, or a task's id. Default: cartpole-swingup.",
    "model": "Model file to start from. Default: the run folder's latest, else the shipped one.",
    "run_dir": "Folder for bags and models. Default: ~/.ros/planet/ and the config's name.",
    "sim": "true or false: run the simulator bridge. Default: true if the config has sim.task.",
    "learn": "true or false: run the learner. Default: true.",
    "record": "true or false: run the recorder. Default: true in control.launch.py only.",
    "shadow": "true or false: publish commands on `shadow` only, while someone else drives.",
    "use_sim_time": "true or false: follow /clock, for a robot in another simulator.",
    "fresh": "true or false: move the run folder's models aside, and start with none.",
    "clock": "realtime, or lockstep to simulate as fast as the nodes can go.",
    "namespace": "Namespace of the nodes. In simulation it is placed under /planet_sim.",
    "episodes": "End after this many simulated episodes. Default: never.",
    "seed": "Seed of all randomness. Default: a new one.",
}


def description(launch: str, *names: str) -> LaunchDescription:
    """The nodes of one launch file, which takes the named arguments."""

    def start(context: Any) -> list[Any]:
        scope = context.launch_configurations
        values = {name: scope[name] for name in names} | {"under": scope.get("ros_namespace", "")}
        if _is_included(launch):
            values = {name: _meant_for_us(name, value) for name, value in values.items()}
        # A parent's SetParameter would reach the nodes unchecked, and they refuse unknown names.
        shared: dict[str, Any] = dict(
            each for each in scope.pop("global_params", []) if isinstance(each, tuple)
        )
        if "use_sim_time" in names and shared.get("use_sim_time") is True:
            values["use_sim_time"] = values["use_sim_time"] or "true"
        return [each for process in _processes(launch, values) for each in _start(process)]

    declared = [
        DeclareLaunchArgument(name, default_value="", description=ARGUMENTS[name]) for name in names
    ]
    # In a scope of its own, or these defaults would replace those of a file that includes it.
    return LaunchDescription([GroupAction([*declared, OpaqueFunction(function=start)])])


def _is_included(launch: str) -> bool:
    """`ros2 launch` names either the package and the file, or the file's path."""
    ours = Path(get_package_share_directory("planet_ros"), "launch", f"{launch}.launch.py")
    by_name = ("planet_ros", ours.name) in pairwise(sys.argv)
    return not by_name and not any(Path(word).resolve() == ours.resolve() for word in sys.argv)


def _meant_for_us(name: str, value: str) -> str:
    """A parent's arguments reach us too, and its `model` is often the robot's, such as `lite`."""
    if name != "model" or not value or value.endswith(".safetensors"):
        return value
    print(f"planet_ros: model:={value} is no .safetensors file, so it is left to the parent")
    return ""


def _processes(launch: str, values: dict[str, str]) -> list[Process]:
    planet = Path(get_package_prefix("planet_ros"), "lib", "planet_ros", "planet")
    command = [str(planet), "nodes", f"--launch={launch}"]
    config = values.pop("config")
    for name, value in values.items():
        if value and name in SWITCHES:
            if value.lower() not in ("true", "false"):
                raise PlanetError(f"{name}:={value} is neither true nor false; give one of them")
            chosen = int(value.lower() == "false")
            command += SWITCHES[name][chosen : chosen + 1]
        elif value:
            command.append(f"--{name.replace('_', '-')}={value}")
    result = subprocess.run([*command, "--", config], capture_output=True, text=True, check=False)
    if result.returncode:
        raise PlanetError(result.stderr.strip().rpartition("\n")[2] or "interrupted")
    print(result.stderr, end="")
    described = result.stdout.splitlines()[-1]  # a user's environment or reward may print too
    return [Process(**entry) for entry in json.loads(described)]


def _start(process: Process) -> list[Any]:
    def on_exit(event: Any, context: Any) -> list[Any]:
        if context.is_shutdown:
            return []
        if process.restarts_after(event.returncode):
            return [
                LogInfo(msg=f"{process.explain(event.returncode)}; restarting it"),
                *_start(process),
            ]
        if event.returncode and process.expendable:
            return [LogInfo(msg=f"{process.explain(event.returncode)}; control goes on")]
        if event.returncode:  # only an exception makes `ros2 launch` itself fail
            raise PlanetError(process.explain(event.returncode))
        return [Shutdown(reason=f"the {process.role} has finished")]

    node = Node(
        package="planet_ros",
        executable=f"planet_{process.role}",
        namespace=process.namespace,
        ros_arguments=process.ros_arguments,
        additional_env=process.environment,
        output="screen",
        on_exit=on_exit,
        sigterm_timeout="20",
    )
    if process.role != "watchdog":
        return [node]
    # It has left the terminal's process group, and launch counts on Ctrl-C to reach every node.
    interrupt = SignalProcess(signal_number=signal.SIGINT, process_matcher=matches_action(node))
    return [node, RegisterEventHandler(OnShutdown(on_shutdown=[EmitEvent(event=interrupt)]))]
