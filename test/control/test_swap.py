from dataclasses import replace

import pytest

from planet_ros.control.pilot import Pilot
from planet_ros.control.swap import Swapper
from planet_ros.errors import PlanetError
from planet_ros.run_folder import RunFolder
from planet_ros.weights import Weights
from support import tiny_config, untrained_weights


@pytest.fixture
def swapper(config, weights, tmp_path):
    swapper = Swapper(config, RunFolder(tmp_path))
    swapper.start_from(replace(weights, version=5))
    return swapper


def version_after(swapper, *offers):
    pilot = Pilot(swapper.config)
    for weights in offers:
        swapper.prepare(weights.to_bytes())
    swapper.install(pilot)
    return pilot.version


def test_newer_weights_are_used_and_stored_and_older_ones_ignored(swapper, weights):
    assert version_after(swapper, *(replace(weights, version=v) for v in (6, 8, 7, 8))) == 8
    stored = [
        Weights.read(path).version for path in (swapper.folder.current, swapper.folder.previous)
    ]
    assert (stored, swapper.swaps, swapper.refused) == ([8, 6], 2, 0)


def test_it_follows_one_run_that_began_from_its_model(swapper, weights):
    child, sibling = (replace(weights, run=run, parent="test") for run in "ab")
    assert version_after(swapper, replace(child, version=6), replace(sibling, version=9)) == 6
    assert "from run b" in swapper.problem


@pytest.mark.parametrize(
    ("change", "words"),
    [({"rate": 5}, "made for rate = 5"), ({"model.belief": 8}, "made for model.belief = 8")],
)
def test_weights_for_another_robot_or_size_are_refused(swapper, change, words):
    assert version_after(swapper, untrained_weights(tiny_config(change), version=6)) == 5
    assert words in swapper.problem
    assert not swapper.folder.current.exists()


def test_finite_weights_that_overflow_are_refused(swapper, weights):
    weights.tensors["reward.6.weight"][:] = 3e38
    assert version_after(swapper, replace(weights, version=6)) == 5
    assert "predicts NaN" in swapper.problem


def test_paused_swaps_wait_and_the_pause_survives_a_restart(swapper, weights):
    swapper.pause()
    assert version_after(swapper, replace(weights, version=6), replace(weights, version=7)) == 5
    assert Swapper(swapper.config, swapper.folder).paused
    swapper.resume()
    assert version_after(swapper) == 7
    assert not Swapper(swapper.config, swapper.folder).paused


@pytest.mark.parametrize("given", [None, 5, 7])
def test_nothing_from_before_a_rollback_undoes_it(swapper, weights, given):
    with pytest.raises(PlanetError, match="no earlier model"):
        swapper.roll_back()
    version_after(swapper, replace(weights, version=6), replace(weights, version=7))
    swapper.roll_back()
    assert (version_after(swapper), swapper.paused) == (6, True)
    assert Weights.read(swapper.folder.rejected).version == 7

    again = Swapper(swapper.config, swapper.folder)
    again.start_from(given and replace(weights, version=given))
    again.resume()
    stale = [replace(weights, version=version) for version in (7, 8)]
    assert version_after(again, *stale) == (5 if given == 5 else 6)
    assert version_after(again, replace(weights, version=9, rollbacks=1)) == 9


def test_a_rollback_says_if_its_pause_would_not_survive_a_restart(swapper, weights):
    version_after(swapper, replace(weights, version=6))
    swapper.folder.paused.mkdir()
    assert "a restart would not find it" in swapper.roll_back()
    assert "paused" in swapper.problem
