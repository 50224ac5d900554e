"""The real `ros2 launch`, on a colcon install."""

import json
import os
import signal
import subprocess
import sys

import pytest

from planet_ros.files import share_folder
from rig import Launch, until
from robots import BASE, Base

pytest.importorskip("launch_ros", reason="ros2 launch needs launch_ros, from a ROS 2 install")


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workspace")
    command = [sys.executable, "-m", "colcon", "build", "--paths", share_folder()]
    subprocess.run(command, cwd=folder, check=True)
    return folder


@pytest.fixture
def ros2_launch(workspace, launches, tmp_path):
    def start(*arguments):
        arguments = arguments if "/" in str(arguments[0]) else ("planet_ros", *arguments)
        script = 'cd "$0" && source install/setup.bash && exec ros2 launch "$@"'
        launches.append(Launch(["bash", "-c", script, workspace, *arguments], tmp_path / "log"))
        return launches[-1]

    return start


def test_the_loop_runs_and_ctrl_c_leaves_nothing(ros2_launch):
    launch = ros2_launch("control.launch.py")
    launch.wait_for("episode 0: return")
    assert launch.interrupt() == 0
    assert launch.output.count("process has finished cleanly") == 4


@pytest.mark.parametrize(
    ("name", "role"), [("record", "recorder"), ("train", "learner"), ("sim", "bridge")]
)
def test_single_nodes(ros2_launch, probe, name, role):
    heard = probe.problems("/planet_sim/diagnostics")
    launch = ros2_launch(f"{name}.launch.py")
    until(lambda: heard)
    assert (role, "/planet_sim") in probe.node.get_node_names_and_namespaces()
    assert launch.interrupt() == 0


def test_bad_input_fails_the_launch(ros2_launch):
    launch = ros2_launch("control.launch.py", "model:=absent.safetensors")
    assert launch.finish() == 1
    assert "cannot read the model" in launch.output


def test_the_watchdog_outlives_ctrl_z_and_ends_with_ctrl_c(
    ros2_launch, probe, robot, weights, tmp_path
):
    (tmp_path / "robot.yaml").write_text(json.dumps(BASE))
    (tmp_path / "model").write_bytes(weights.to_bytes())
    arguments = [f"config:={tmp_path}/robot.yaml", f"model:={tmp_path}/model", "learn:=false"]
    launch = ros2_launch("control.launch.py", *arguments)
    probe.activate()
    robot.moves()
    os.killpg(launch.process.pid, signal.SIGSTOP)
    robot.is_stopped_and_then_left_alone()
    os.killpg(launch.process.pid, signal.SIGCONT)
    launch.wait_for("then run `planet activate`")
    assert launch.interrupt() == 0
    assert launch.output.count("process has finished cleanly") == 3
    assert "escalating" not in launch.output


PARENT = """
from ament_index_python import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription
from launch_ros.actions import PushRosNamespace, SetParameter

def generate_launch_description():
    ours = get_package_share_directory("planet_ros") + "/launch/control.launch.py"
    def robot(name, **arguments):
        included = IncludeLaunchDescription(ours, launch_arguments=arguments.items())
        return GroupAction([PushRosNamespace(name), SetParameter("wheels", 4), included])
    return LaunchDescription([
        DeclareLaunchArgument("model", default_value="lite"),
        robot("left", namespace="left"),
        robot("right", model="MODEL"),
    ])
"""


def test_it_is_included_twice_under_pushed_namespaces_by_a_parent_with_its_own_model(
    ros2_launch, probe, weights, tmp_path
):
    (model := tmp_path / "model.safetensors").write_bytes(weights.to_bytes())
    (tmp_path / "robot.yaml").write_text(json.dumps(BASE | {"run.model": str(model)}))
    (parent := tmp_path / "parent.launch.py").write_text(PARENT.replace("MODEL", str(model)))
    left, right = Base(probe, "/left"), Base(probe, "/right")
    launch = ros2_launch(parent, f"config:={tmp_path}/robot.yaml", "learn:=false")
    probe.activate("/left/controller")
    left.moves()
    assert not right.commands
    probe.activate("/right/controller")
    right.moves()
    assert launch.interrupt() == 0
    assert {path.name for path in (tmp_path / "ros" / "planet").glob("robot*")} == {
        "robot-left",
        "robot-right",
    }
