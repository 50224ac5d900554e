import pytest

from planet_ros.config import build
from planet_ros.config.files import read_settings
from planet_ros.errors import PlanetError

WRAPPED = "/**:\n  ros__parameters:\n    rate: 10.0\n    training:\n      learning_rate: 0.002\n"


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
        ("#" * 200_000, "over 100000 bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files(tmp_path, text, words):
    (path := tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(PlanetError, match=words):
        read_settings(str(path))
