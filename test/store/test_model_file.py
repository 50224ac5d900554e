import random

import numpy as np
import pytest
import safetensors.numpy

from planet_ros.errors import PlanetError
from planet_ros.store import model_file as module
from planet_ros.store.model_file import ModelFile
from support import tiny_config, untrained_weights


def test_round_trip_without_local_names():
    config = tiny_config({"run.dir": "/home/me/run", "command.topic": "/cmd_vel"})
    weights = untrained_weights(config, version=7)
    data = weights.to_bytes()
    copy = ModelFile.from_bytes(data)
    assert (copy.version, copy.run, copy.config) == (7, "test", tiny_config())
    np.testing.assert_equal(copy.tensors, weights.tensors)
    assert b"/home/me" not in data


def test_any_changed_byte_or_cut_is_refused(weights):
    data, rng = weights.to_bytes(), random.Random(0)
    header = int.from_bytes(data[:8], "little")
    for place in [*rng.sample(range(header), 150), *rng.sample(range(len(data)), 30)]:
        damaged = bytearray(data)
        damaged[place] ^= 1 << rng.randrange(8)
        for bad in (bytes(damaged), data[:place]):
            with pytest.raises(PlanetError):
                ModelFile.from_bytes(bad)


def test_each_refusal_has_its_cause(weights, monkeypatch):
    with pytest.raises(PlanetError, match="not a planet_ros model"):
        ModelFile.from_bytes(safetensors.numpy.save({"x": np.zeros(1)}))
    with monkeypatch.context() as patch:
        patch.setattr(module, "FORMAT", 3)
        newer = weights.to_bytes()
    with pytest.raises(PlanetError, match="has format 3"):
        ModelFile.from_bytes(newer)
    weights.tensors["reward.0.bias"][3] = np.nan
    with pytest.raises(PlanetError, match=r"NaN or infinite values in reward\.0\.bias"):
        ModelFile.from_bytes(weights.to_bytes())


def test_an_oversized_file_is_not_read(tmp_path):
    with (path := tmp_path / "huge").open("wb") as file:
        file.truncate(2**40)
    with pytest.raises(PlanetError, match="oversized"):
        ModelFile.read(path)


def test_a_reward_function_is_neither_stored_nor_loaded(monkeypatch):
    weights = untrained_weights(tiny_config({"reward.function": "theirs.py:run"}))
    assert b"theirs.py" not in weights.to_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(module, "is_local", lambda key: False)
        crafted = weights.to_bytes()
    assert b"theirs.py" in crafted
    assert ModelFile.from_bytes(crafted).config.reward.function == ""
