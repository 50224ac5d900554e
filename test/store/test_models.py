import json
from dataclasses import replace

import pytest

from planet_ros.cli.main import main
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder


@pytest.fixture
def store(tmp_path):
    return ModelStore(RunFolder(tmp_path))


def test_pruning_thins_old_versions_and_keeps_the_start_the_best_and_the_pinned(store, weights):
    store.set_driving(weights, start=True)
    for version in range(2, 246):
        store.publish(replace(weights, version=version), best=version == 7)
        if version == 13:
            assert main(["models", str(store.folder.path), "--pin=13"]) == 0
    kept = [each.header.version for each in store.versions()]
    assert kept == [1, 7, 13, *range(50, 226, 10), *range(226, 246)]


def test_the_command_lists_pins_and_rolls_back(store, weights, capsys):
    def models(*options):
        assert main(["models", str(store.folder.path), "--json", *options]) == 0
        answer = json.loads(capsys.readouterr().out)
        return [row["labels"] for row in answer["models"]], answer["swaps_paused"]

    assert main(["models", str(store.folder.path)]) == 2
    for version in (1, 2, 3):
        store.publish(replace(weights, version=version, extra={"updates": 70}), best=version == 2)
    assert models("--pin=1") == ([["pinned"], ["best"], ["latest"]], False)
    assert models("--unpin=1", "--roll-back=1") == ([["driving"], ["best"], ["latest"]], True)
    assert (store.current().model.version, store.current().model.rollbacks) == (1, 1)
    assert main(["models", str(store.folder.path), "--roll-back=9"]) == 2
    assert "choose from 1, 2, 3" in capsys.readouterr().err
    assert main(["models", str(store.folder.path)]) == 0
    assert all(" 70 " in line for line in capsys.readouterr().out.splitlines()[1:4])
