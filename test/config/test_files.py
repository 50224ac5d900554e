import subprocess
import sys

import pytest

from planet_ros.config import build
from planet_ros.config.files import read_settings
from planet_ros.errors import PlanetError

ROBOT = "command: {type: Twist, fields: [linear.x], low: [-1], high: [1]}"
WRAPPED = "/**:\n  ros__parameters:\n    rate: 10.0\n    training:\n      learning_rate: 0.002\n"
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{', '.join([f'*a{n}'] * 9)}]}}\n" for n in range(10)
)


@pytest.mark.parametrize(
    "data",
    [
        WRAPPED.encode(),
        WRAPPED.encode("utf-8-sig"),
        WRAPPED.encode("utf-16"),
        WRAPPED.replace("\n", "\r\n").encode(),
        WRAPPED.replace("10.0", "10").replace("0.002", "2e-3").encode(),
        (WRAPPED + "    control:\n      # budget: 0.01\n").encode(),
        b"rate: 10\ntraining.learning_rate: 2e-3",
    ],
)
def test_files_as_people_save_them(tmp_path, monkeypatch, data):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "mön config.yaml").write_bytes(data)
    config = build(read_settings("~/mön config.yaml"))
    assert (config.rate, config.training.learning_rate) == (10.0, 0.002)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "holds no"),
        ("rate: [1", "not valid YAML at line 1"),
        ("rate: 1\nrate: 2", "line 2.*duplicate"),
        ("sim.task: a\nsim: {task: b}", "set twice"),
        ("controller:\n  ros__parameters: {rate: 1}", r"under one `/\*\*:`"),
        ("a: &a [*a]", "over 10000 values"),
        (MERGES, "over 10000 values"),
        ("safety.shadow: !!bool maybe", "cannot read 'maybe'"),
        ("rate: !!timestamp soon", "not valid YAML"),
        ("? [[a]]\n: 1", "not valid YAML"),
        ("#" * 200_000, "over 100000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files(tmp_path, text, words):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(PlanetError, match=words):
        read_settings(str(path))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("{batch: 4096, chunk: 1000}", "training.batch and training.chunk would need more than"),
        ("{imagined_starts: 1e12}", "training.imagined_starts would need more than"),
        ("{batch: 8, chunk: 1000, overshoot: 999, overshoot_stride: 1}", "training.overshoot"),
        ("{seed_episodes: 1e30}", "training.seed_episodes: it is too large"),
    ],
)
def test_sizes_that_cannot_fit_get_one_line_under_a_memory_cap(tmp_path, settings, words):
    (path := tmp_path / "big.yaml").write_text(f"training: {settings}\n{ROBOT}")
    command = ["prlimit", f"--as={4 * 10**9}", sys.executable, "-m", "planet_ros", "nodes", path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n"), words in done.stderr) == (2, 1, True)
