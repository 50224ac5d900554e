"""A second host, and a small disk: namespaces of the test's own, which only root can make."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from planet_ros.data.bags import find_bags
from planet_ros.robot.records import Kind
from planet_ros.run_folder import RunFolder
from planet_ros.weights import Weights
from rig import Launch, until
from robots import QUICK, steps_heard

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("ip") or len(socket.if_nameindex()) > 1,
    reason="needs root and `ip`, inside a network namespace that has only loopback",
)
HERE, THERE = "10.77.0.1", "10.77.0.2"


class Host:
    def __init__(self, *namespaces):
        self.holder = subprocess.Popen(
            ["unshare", *namespaces, "sh", "-c", "echo && exec sleep infinity"],
            stdout=subprocess.PIPE,
        )
        self.holder.stdout.readline()
        self.prefix = ["nsenter", f"--target={self.holder.pid}", *namespaces, f"--wd={Path.cwd()}"]

    def run(self, *command):
        subprocess.run([*self.prefix, *map(str, command)], check=True)

    def planet_run(self, arguments, log, *environment):
        planet = ["env", *environment, sys.executable, "-m", "planet_ros", "run"]
        return Launch([*self.prefix, *planet, *arguments], log)

    def close(self):
        self.holder.kill()
        self.holder.communicate()


@pytest.fixture
def other(monkeypatch):
    """It shares no memory with this host. Ask for it before the probe, which lists interfaces."""
    host = Host("--net", "--mount")
    link = f"ip link add here type veth peer name there netns {host.holder.pid}"
    for command in (link, f"ip address add {HERE}/24 dev here", "ip link set here up"):
        subprocess.run(command.split(), check=True)
    host.run("mount", "-t", "tmpfs", "none", "/dev/shm")
    for command in (f"address add {THERE}/24 dev there", "link set there up", "link set lo up"):
        host.run("ip", *command.split())
    monkeypatch.setenv("ROS_STATIC_PEERS", THERE)
    yield host
    subprocess.run(["ip", "link", "delete", "here"], check=True)
    host.close()


def options(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def test_weights_come_from_another_host_and_control_outlives_the_link(
    other, start, probe, robot, launches, tmp_path
):
    steps, far = steps_heard(probe), RunFolder(tmp_path / "far")
    arguments = [tmp_path / "robot.yaml", "--launch=train", "--record", f"--run-dir={far.path}"]
    launches.append(
        other.planet_run(
            [*arguments, *options(QUICK)], tmp_path / "far.log", f"ROS_STATIC_PEERS={HERE}"
        )
    )
    near = start({}, "--no-learn", "--no-record")
    until(lambda: steps and steps[-1].version >= 2)
    (learner := launches[0].node("learner")).suspend()  # so that it has bags left to learn from
    robot.wait_for(10)

    other.run("ip", "link", "set", "there", "down")
    robot.wait_for(3)
    learner.resume()
    version, count = steps[-1].version, len(steps)
    until(lambda: Weights.read(far.model).version > version)
    robot.wait_for(15)
    assert {step.version for step in steps[count:]} == {version}
    assert Kind.STOP not in {step.kind for step in steps}
    assert near.interrupt() == 0
    start({"run.model": '""'}, "--no-learn", "--no-record")
    robot.moves()
    assert steps[-1].version == version

    newest = Weights.read(far.model).version
    other.run("ip", "link", "set", "there", "up")
    until(lambda: steps[-1].version >= newest)
    assert not (tmp_path / "run" / "bags").exists()


@pytest.fixture
def disk(tmp_path):
    host = Host("--mount")
    (tmp_path / "run").mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=100m", "none", tmp_path / "run")
    yield host
    host.close()


def test_a_full_disk_is_reported_and_damages_nothing(disk, start, probe, robot, launches, tmp_path):
    folder = RunFolder(f"/proc/{disk.holder.pid}/root{tmp_path}/run")
    steps, problems = steps_heard(probe), probe.problems()
    arguments = [tmp_path / "robot.yaml", f"--run-dir={tmp_path / 'run'}"]
    arguments += options(QUICK | {"record.min_free_mb": 0})
    launches.append(disk.planet_run(arguments, tmp_path / "log"))
    probe.activate()
    until(lambda: steps and steps[-1].version >= 2)
    (learner := launches[0].node("learner")).suspend()  # so that it has bags left to learn from
    robot.wait_for(10)

    with (folder.path / "ballast").open("wb", buffering=0) as ballast:

        def fill():
            with suppress(OSError):
                while ballast.write(bytes(2**16)):
                    pass
            return True

        fill()
        learner.resume()
        for words in ("recording is paused", "No space left"):
            until(lambda words=words: fill() and any(words in each for each in problems))
    models = [Weights.read(path) for path in folder.path.rglob("*.safetensors")]
    bags = find_bags(folder.bags)
    assert len(models) >= 4
    assert all(list(bag.read(lambda *_: True)) and not bag.problems for bag in bags)

    (folder.path / "ballast").unlink()
    until(lambda: steps[-1].version > max(model.version for model in models))
    until(lambda: len(find_bags(folder.bags)) > len(bags) + 1)
    assert Kind.STOP not in {step.kind for step in steps}
    assert launches[0].interrupt() == 0
