"""Machines and middleware other than ours."""

import os
import re
import subprocess
import sys

import pytest
import torch

from planet_ros.files import share_folder
from planet_ros.middleware import dds_profile, large_frames_fix
from planet_ros.model import hardware

ROOT = share_folder()


@pytest.mark.parametrize(
    ("name", "value", "hint"),
    [
        ("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp", "rmem_max"),
        ("RMW_IMPLEMENTATION", "rmw_zenoh_cpp", "rmw_zenohd"),
        ("FASTDDS_BUILTIN_TRANSPORTS", "UDPv4", "rmem_max"),
    ],
)
def test_profiles_and_hints_fit_the_middleware(monkeypatch, name, value, hint):
    assert dds_profile()
    assert "fastdds.xml" in large_frames_fix()
    monkeypatch.setenv(name, value)
    assert not dds_profile()
    assert hint in large_frames_fix()


def make(*arguments, **environment):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "ROS_DISTRO"))}
    command = ["make", "-C", ROOT, *arguments]
    return subprocess.run(
        command, env=clean | environment, capture_output=True, text=True, check=False
    )


def test_the_demo_and_the_tests_stay_on_fast_dds_and_on_this_machine():
    for target in ("demo", "test"):
        recipe = make("--dry-run", target, RMW_IMPLEMENTATION="rmw_zenoh_cpp").stdout
        assert (
            "RMW_IMPLEMENTATION=rmw_fastrtps_cpp ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST" in recipe
        )


def test_an_unsupported_machine_is_told_before_any_download(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.version_info = (3, 10, 12)")
    python, venv = f"PYTHON={sys.executable}", f"VENV={tmp_path}/venv"
    old = make("setup", python, venv, PYTHONPATH=str(tmp_path))
    arm = make("setup", python, venv, "MACHINE=aarch64")
    assert "needs Python 3.11" in old.stdout
    assert "no ROS 2 for aarch64" in arm.stdout
    assert (old.returncode, arm.returncode) == (2, 2)
    assert not (tmp_path / "venv").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs a machine whose CUDA fails")
def test_a_gpu_that_torch_cannot_use_leaves_the_cpu(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware, "_gpu_works", hardware._gpu_works.__wrapped__)
    assert hardware.pick_device("auto") == hardware.CPU
    assert "cannot use the GPU" in caplog.text


def test_every_ros_package_that_is_imported_is_declared():
    source = "".join(
        path.read_text() for top in ("planet_ros", "sim") for path in (ROOT / top).rglob("*.py")
    )
    pattern = r"^(?:from|import) (\w+_(?:msgs|srvs|interfaces)|ament\w+|rclpy|rosidl\w+|launch\w*)"
    imported = set(re.findall(pattern, source, re.MULTILINE))
    assert "ament_index_python" in imported
    assert imported <= set(re.findall(r"<exec_depend>(\w+)", (ROOT / "package.xml").read_text()))
