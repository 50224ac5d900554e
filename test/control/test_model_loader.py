from dataclasses import replace

import pytest

from planet_ros.control.exploration import ExplorationPolicy
from planet_ros.control.model_loader import ModelLoader
from planet_ros.errors import PlanetError
from planet_ros.store.models import Stored
from planet_ros.store.run_folder import RunFolder
from support import tiny_config, untrained_weights


@pytest.fixture
def loader(config, weights, tmp_path):
    loader = ModelLoader(config, RunFolder(tmp_path))
    loader.start_from(Stored(tmp_path, replace(weights, version=5)))
    return loader


def version_after(loader, *offers):
    policy = ExplorationPolicy(loader.config)
    for weights in offers:
        loader.prepare(weights.to_bytes())
    loader.install(policy)
    return policy.version


def test_newer_weights_are_used_and_stored_and_older_ones_ignored(loader, weights):
    assert version_after(loader, *(replace(weights, version=v) for v in (6, 8, 7, 8))) == 8
    driving = loader.store.driving().model
    stored = [driving.version, loader.store.previous(driving).version]
    assert (stored, loader.swaps, loader.refused) == ([8, 6], 2, 0)


def test_it_follows_one_run_that_began_from_its_model(loader, weights):
    child, sibling = (replace(weights, run=run, parent="test") for run in "ab")
    assert version_after(loader, replace(child, version=6), replace(sibling, version=9)) == 6
    assert "from run b" in loader.problem


@pytest.mark.parametrize(
    ("change", "words"),
    [({"rate": 5}, "made for rate = 5"), ({"model.belief": 8}, "made for model.belief = 8")],
)
def test_weights_for_another_robot_or_size_are_refused(loader, change, words):
    assert version_after(loader, untrained_weights(tiny_config(change), version=6)) == 5
    assert words in loader.problem
    assert loader.store.driving().model.version == 5


def test_finite_weights_that_overflow_are_refused(loader, weights):
    weights.tensors["reward.6.weight"][:] = 3e38
    assert version_after(loader, replace(weights, version=6)) == 5
    assert "predicts NaN" in loader.problem


def test_paused_swaps_wait_and_the_pause_survives_a_restart(loader, weights):
    loader.pause()
    assert version_after(loader, replace(weights, version=6), replace(weights, version=7)) == 5
    assert ModelLoader(loader.config, loader.store.folder).paused
    loader.resume()
    assert version_after(loader) == 7
    assert not ModelLoader(loader.config, loader.store.folder).paused


@pytest.mark.parametrize("given", [None, 5, 7])
def test_nothing_from_before_a_rollback_undoes_it(loader, weights, given):
    with pytest.raises(PlanetError, match="no earlier model"):
        loader.roll_back()
    version_after(loader, replace(weights, version=6), replace(weights, version=7))
    loader.roll_back()
    assert (version_after(loader), loader.paused) == (6, True)
    assert loader.store.find("7").version == 7

    again = ModelLoader(loader.config, loader.store.folder)
    again.start_from(given and Stored(None, replace(weights, version=given)))
    again.resume()
    stale = [replace(weights, version=version) for version in (7, 8)]
    assert version_after(again, *stale) == (5 if given == 5 else 6)
    assert version_after(again, replace(weights, version=9, rollbacks=1)) == 9


def test_a_rollback_says_if_its_pause_would_not_survive_a_restart(loader, weights):
    version_after(loader, replace(weights, version=6))
    (spare := loader.store.folder.models / ".pointers.spare").unlink()
    spare.mkdir()
    assert "a restart would not find it" in loader.roll_back()
    assert (version_after(loader), loader.paused) == (5, True)


def test_it_follows_a_rollback_to_any_version_that_the_store_has(loader, weights):
    version_after(loader, *(replace(weights, version=v) for v in (6, 7, 8)))
    assert not loader.follow_store()
    for version in (5, 7):
        loader.store.roll_back(loader.store.find(str(version)), loader.store.current().model)
        assert loader.follow_store()
        assert version_after(loader, replace(weights, version=9)) == version
