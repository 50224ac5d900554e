"""Two hosts joined by a veth pair. test_hosts.py runs this in a network namespace of its own."""

import subprocess
from pathlib import Path

import pytest

from planet_ros.robot.records import CommandSource
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder
from rig import Host, options, until
from robots import QUICK, steps_heard

HERE, THERE = "10.77.0.1", "10.77.0.2"


@pytest.fixture
def other(monkeypatch, tmp_path):
    """It shares no memory with this host. Ask for it before the probe, which lists interfaces."""
    host = Host("--net", "--mount")
    link = f"ip link add here type veth peer name there netns {host.holder.pid}"
    for command in (link, f"ip address add {HERE}/24 dev here", "ip link set here up"):
        subprocess.run(command.split(), check=True)
    host.run("mount", "-t", "tmpfs", "none", "/dev/shm")
    if Path("/etc/machine-id").exists():  # by which Fast DDS 3 tells hosts apart
        (tmp_path / "machine-id").write_text("7" * 32)
        host.run("mount", "--bind", tmp_path / "machine-id", "/etc/machine-id")
    for command in (f"address add {THERE}/24 dev there", "link set there up", "link set lo up"):
        host.run("ip", *command.split())
    # A link can take a second to be up, and Fast DDS never uses one that was down when it started.
    for command in (["ip", "link", "show", "here"], [*host.prefix, "ip", "link", "show", "there"]):
        until(lambda command=command: b"state UP" in subprocess.check_output(command))
    monkeypatch.setenv("ROS_STATIC_PEERS", THERE)
    yield host
    subprocess.run(["ip", "link", "delete", "here"], check=True)
    host.close()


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
    until(lambda: ModelFile.read(far.model).version > version)
    robot.wait_for(15)
    assert {step.version for step in steps[count:]} == {version}

    newest = ModelFile.read(far.model).version
    other.run("ip", "link", "set", "there", "up")
    until(lambda: steps[-1].version >= newest)
    assert CommandSource.STOP not in {step.source for step in steps}
    assert not (tmp_path / "run" / "bags").exists()

    assert (launches[0].interrupt(), near.interrupt()) == (0, 0)
    start({"run.model": '""'}, "--no-learn", "--no-record")
    robot.moves()
    assert (
        steps[-1].version
        == ModelStore(RunFolder(tmp_path / "run")).driving().model.version
        >= newest
    )
