"""Fast DDS as robots and containers set it up. The test's own node keeps the usual set-up."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from planet_ros.bags.find import find_bags
from planet_ros.dataset.cache import read_episodes
from planet_ros.middleware import NEW_PROFILE, OLD_PROFILE, TRANSPORTS
from rig import Launch
from robots import BASE
from support import untrained_weights

ROBOT = """
from rig import Probe
from robots import Base
robot = Base(probe := Probe())
probe.activate()
robot.wait_for(12)
print("driven", flush=True)
probe.close()
"""
SERVER = "127.0.0.1:11877"


@pytest.fixture
def drive(tmp_path, launches, config):
    """The robot and the nodes in processes with that environment. Returns the recorded rewards."""
    (model := tmp_path / "start.safetensors").write_bytes(untrained_weights(config).to_bytes())
    (path := tmp_path / "robot.yaml").write_text(json.dumps(BASE | {"run.model": str(model)}))

    def run(*environment):
        python = ["env", *environment, f"PYTHONPATH={':'.join(sys.path)}", sys.executable]
        nodes = ["-m", "planet_ros", "run", path, "--no-learn", "--run-dir", tmp_path / "run"]
        launches.append(launch := Launch([*python, *nodes], tmp_path / "nodes.log"))
        launch.wait_for("inactive")
        launches.append(robot := Launch([*python, "-c", ROBOT], tmp_path / "robot.log"))
        robot.wait_for("driven")
        assert launch.interrupt() == 0
        bags = find_bags(tmp_path / "run" / "bags")
        return [x for bag in bags for e in read_episodes(bag, config)[0] for x in e.rewards[1:]]

    return run


def test_rewards_are_recorded_under_a_discovery_server(drive, launches, tmp_path):
    tool = shutil.which("fast-discovery-server", path=Path(sys.executable).parent)
    address, port = SERVER.split(":")
    command = [
        *([tool] if tool else ["fastdds", "discovery"]),
        "-i",
        "0",
        "-l",
        address,
        "-p",
        port,
    ]
    launches.append(Launch(command, tmp_path / "server.log"))
    # As a TurtleBot 4 sets it for all that does not run in a terminal.
    rewards = drive(f"ROS_DISCOVERY_SERVER={SERVER}", "ROS_SUPER_CLIENT=False")
    assert len(rewards) > 5
    assert min(rewards) > 0


@pytest.mark.parametrize("transports", ["LARGE_DATA", "UDPv4"])
def test_no_profile_overrides_the_users_transports(start, robot, monkeypatch, transports):
    """They cannot be seen at work here: with the range LOCALHOST, ROS chooses the transports."""
    monkeypatch.setenv(TRANSPORTS, transports)
    launch = start()
    robot.moves()
    for role in ("controller", "watchdog", "recorder"):
        assert not launch.node(role).environ().keys() & {OLD_PROFILE, NEW_PROFILE}


def test_a_lifecycle_manager_can_bring_it_up(start, probe, robot):
    start(activate=False)
    probe.greet("/controller")
    assert probe.change_state("configure")
    probe.activate()
    robot.moves()
    assert all(probe.change_state(step) for step in ("deactivate", "cleanup", "configure"))
    robot.is_stopped_and_then_left_alone()
