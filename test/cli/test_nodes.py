"""The description of the nodes, which the launch files read from `planet nodes`."""

import json
from dataclasses import replace

import pytest

from planet_ros.cli.main import main
from planet_ros.config import build
from planet_ros.files import share_folder
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder
from support import SHIPPED

ROBOT = "command: {topic: /cmd_vel, type: Twist, fields: [linear.x], low: [-1], high: [1]}\n"


@pytest.fixture
def nodes(capsys):
    def describe(*arguments):
        assert main(["nodes", *map(str, arguments)]) == 0
        processes = json.loads(capsys.readouterr().out)
        words = processes[0]["ros_arguments"]
        pairs = [
            pair.split(":=", 1)
            for flag, pair in zip(words[::2], words[1::2], strict=True)
            if flag == "-p"
        ]
        return processes, build({key: json.loads(value) for key, value in pairs})

    return describe


def test_with_no_arguments_cartpole_runs_live_from_the_shipped_model(nodes, tmp_path):
    processes, config = nodes()
    assert [(each["role"], each["namespace"], each["restart"]) for each in processes] == [
        ("controller", "/planet_sim", False),
        ("recorder", "/planet_sim", True),
        ("learner", "/planet_sim", True),
        ("bridge", "/planet_sim", False),
    ]
    assert (config.run.model, config.sim.clock, config.rate) == (str(SHIPPED), "realtime", 12.5)
    assert config.run.dir == str(tmp_path / "ros" / "planet" / "cartpole-swingup")
    assert config.run.token != nodes()[1].run.token


@pytest.mark.parametrize(
    ("launch", "role"), [("record", "recorder"), ("train", "learner"), ("sim", "bridge")]
)
def test_the_other_launch_files_start_one_node(nodes, launch, role):
    assert [each["role"] for each in nodes("--launch", launch, "--", "")[0]] == [role]


def test_hardware_gets_no_bridge_noise_or_shipped_model(nodes, tmp_path):
    (path := tmp_path / "robot.yaml").write_text(ROBOT)
    for arguments in ([path], ["--no-sim"]):
        processes, config = nodes(*arguments, "--no-learn")
        assert [each["role"] for each in processes] == ["controller", "watchdog", "recorder"]
        assert (config.run.model, config.control.noise, config.namespace) == ("", 0, "")


def test_the_model_given_then_the_folders_newest(nodes, tmp_path):
    folder, shipped = RunFolder(tmp_path), ModelFile.read(SHIPPED)
    store, child = ModelStore(folder), replace(shipped, run="b", parent=shipped.run)
    store.set_driving(replace(child, version=3))
    for learned, expected in ((2, store.driving().path), (4, folder.model)):
        folder.model.write_bytes(replace(child, version=learned).to_bytes())
        assert nodes("--run-dir", tmp_path)[1].run.model == str(expected)
    assert nodes("--run-dir", tmp_path, "--model", SHIPPED)[1].run.model == str(SHIPPED)


def test_fresh_starts_with_no_model_and_deletes_nothing(nodes, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(b"old")
    assert nodes("--run-dir", tmp_path, "--fresh")[1].run.model == ""
    (kept,) = tmp_path.rglob("model.safetensors")
    assert (kept.parent.parent.name, kept.read_bytes()) == ("retired", b"old")


def test_a_folder_in_use_is_refused(tmp_path, capsys):
    with RunFolder(tmp_path).locked("learner"):
        assert main(["nodes", "--run-dir", str(tmp_path), "--fresh"]) == 2
    assert "in use by another learner" in capsys.readouterr().err


@pytest.mark.parametrize("variant", ["", "-udp"])
def test_the_profiles_for_fast_dds_3_differ_only_in_spelling(variant):
    old, new = (share_folder() / "config" / f"fastdds{each}{variant}.xml" for each in ("", "3"))
    assert old.read_text().replace("heartbeatPeriod", "heartbeat_period") == new.read_text()


def test_an_array_command_with_no_mode_starts_nothing(tmp_path, capsys):
    (path := tmp_path / "arm.yaml").write_text("command: {fields: [elbow], low: [-2], high: [2]}")
    assert main(["nodes", str(path)]) == 2
    assert "an array needs command.mode" in capsys.readouterr().err
