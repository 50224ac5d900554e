"""Real processes under torchrun, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

from planet_ros.cli.main import main
from planet_ros.config import flatten
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder
from support import random_bags, tiny_config

SETTINGS = {
    "training.precision": "fp32",
    "training.device": "cpu",
    "training.updates": 2,
    "training.seed_episodes": 4,
    "training.overshoot_sample": True,
    "training.adam_epsilon": 1e-3,  # or Adam blows rounding errors in zero gradients up to steps
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def torchrun(*arguments):
    port = free_port()
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    command += ["--master-addr=127.0.0.1", f"--master-port={port}", "-m", "planet_ros", *arguments]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


@pytest.fixture
def arguments(tmp_path):
    config = tiny_config(SETTINGS)
    (tmp_path / "robot.yaml").write_text(json.dumps(flatten(config)))
    random_bags(config, tmp_path / "bags", range(2))
    random_bags(config, tmp_path / "bags", range(2, 5), steps=5)  # so the parts' masks differ
    return ["train", str(tmp_path / "robot.yaml"), "--bags", str(tmp_path / "bags")]


def test_two_ranks_make_the_updates_of_one_on_the_joined_batch(arguments, tmp_path):
    folders = [RunFolder(tmp_path / name) for name in ("one", "two")]
    assert main([*arguments, f"--run-dir={folders[0].path}"]) == 0
    result = torchrun(*arguments, f"--run-dir={folders[1].path}")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("Model version") == 1

    one, two = (ModelFile.read(folder.checkpoint) for folder in folders)
    assert one.extra["updates"] == 4  # in two rounds
    assert replace(one, tensors={}, run="", config=None) == replace(
        two, tensors={}, run="", config=None
    )
    # The optimiser's moments are the gradients, and the live weights moved by about 1e-3.
    for name, expected in one.tensors.items():
        if name.startswith("robust."):  # which rank 0 trains alone
            continue
        scale = np.abs(expected).max() if name.startswith("optimiser/") else 0.01
        np.testing.assert_allclose(
            two.tensors[name], expected, 0, 1e-3 * scale + 1e-7, err_msg=name
        )
    rounds = [json.loads(each.metrics.read_text().splitlines()[-1]) for each in folders]
    for term in ("image", "reward", "kl", "far_kl", "far_reward", "value"):
        assert rounds[1][term] == pytest.approx(rounds[0][term], rel=1e-3)


def test_bad_input_is_reported_once_and_ends_every_rank(arguments, tmp_path):
    result = torchrun(*arguments, "absent", f"--run-dir={tmp_path / 'run'}")
    assert result.returncode
    assert result.stderr.count("absent does not exist") == 1
    assert "[rank1]" not in result.stderr


def test_a_rank_that_dies_ends_the_other_with_one_line(arguments, tmp_path):
    """Started as two hosts' torchruns would, since one torchrun ends its ranks by itself."""
    folder = RunFolder(tmp_path / "run")
    command = [sys.executable, "-m", "planet_ros", *arguments, f"--run-dir={folder.path}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "TORCHELASTIC_RUN_ID": "test"}
    environment |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": "2"}
    leader, follower = (
        subprocess.Popen(
            [*command, "--updates=100000"],
            env=environment | {"RANK": rank, "OMP_NUM_THREADS": "1"},
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in "01"
    )
    try:
        while not folder.checkpoint.exists() and leader.poll() is None:
            time.sleep(0.1)
        follower.kill()
        errors = leader.communicate(timeout=60)[1]
    finally:
        for process in (leader, follower):
            process.kill()
            process.communicate()
    assert "planet: another rank has ended" in errors
    assert "Traceback" not in errors
    assert ModelFile.read(folder.checkpoint).extra["updates"]
