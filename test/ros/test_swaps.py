"""ModelFile that arrive, are refused, wait, and are rolled back."""

from dataclasses import replace

import numpy as np
from std_msgs.msg import UInt8MultiArray

from planet_ros.cli.main import main
from planet_ros.nodes.base import LATCHED
from planet_ros.robot.records import CommandSource
from planet_ros.store import model_file as weights_module
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder
from rig import until
from robots import QUICK, steps_heard
from support import untrained_weights


def test_bad_weights_are_refused_with_their_cause_and_good_ones_swap_in_mid_episode(
    start, probe, robot, config, monkeypatch
):
    steps, problems, send = steps_heard(probe), probe.problems(), probe.weights_sender("/weights")
    launch, good = start(), untrained_weights(config, version=2, seed=1)

    def with_bias(bias):
        return replace(good, tensors=good.tensors | {"reward.0.bias": bias}).to_bytes()

    with monkeypatch.context() as patch:
        patch.setattr(weights_module, "FORMAT", 3)
        newer = good.to_bytes()
    for data, cause in [
        (good.to_bytes()[:-9], "truncated"),
        (good.to_bytes()[:-4] + bytes(4 * [1]), "checksum"),
        (with_bias(np.full(32, np.nan)), "NaN or infinite values in reward.0.bias"),
        (with_bias(np.zeros(31)), "wrong shape"),
        (newer, "has format 3"),
        (replace(good, config=config.model_copy(update={"rate": 2.0})).to_bytes(), "rate = 2.0"),
        (replace(good, rewarded=False).to_bytes(), "no reward"),
        (bytes(40 * 2**20), "oversized"),
    ]:
        send(data)
        launch.wait_for(cause)
    until(lambda: any("oversized" in problem for problem in problems))
    robot.wait_for(2)
    assert {step.version for step in steps} == {1}
    send(good.to_bytes())
    until(
        lambda: (
            sum(step.version == 2 and step.source is CommandSource.PLANNED for step in steps) > 2
        )
    )
    assert {step.episode for step in steps} == {0}
    assert CommandSource.STOP not in {step.source for step in steps}
    assert "swap: model version 2 replaces 1" in launch.output


def test_a_rollback_pauses_swaps_survives_a_restart_and_returns_the_learner(
    start, probe, robot, tmp_path
):
    steps, store = steps_heard(probe), ModelStore(RunFolder(tmp_path / "run"))
    published = probe.listen(
        UInt8MultiArray, "/weights", lambda each: ModelFile.from_bytes(each.data.tobytes()), LATCHED
    )
    launch = start(QUICK, "--learn")
    assert not probe.trigger("rollback")
    until(lambda: steps and steps[-1].version >= 3)
    assert probe.trigger("pause_swaps")
    before = store.previous(store.driving().model)
    assert probe.trigger("rollback")
    launch.wait_for(f"training goes on from version {before.version}")
    returned = until(lambda: [each for each in published if each.rollbacks])[0]
    np.testing.assert_equal(returned.tensors, before.tensors)
    until(lambda: published[-1].rollbacks and published[-1].version > before.version)
    robot.wait_for(3)
    assert steps[-1].version == before.version
    assert launch.interrupt() == 0

    launch = start(QUICK | {"run.model": '""'}, "--learn")
    launch.wait_for("resumed at update")
    robot.wait_for(5)
    assert steps[-1].version == before.version
    assert probe.trigger("resume_swaps")
    until(lambda: steps[-1].version > before.version)
    assert store.driving().model.rollbacks == 1

    assert main(["models", str(store.folder.path), "--roll-back=1"]) == 0  # to the start model
    launch.wait_for("training goes on from version 1")
    robot.wait_for(8)
    assert steps[-1].version == 1


def test_a_pause_before_the_first_swap_keeps_the_start_model_across_a_restart(
    start, probe, robot, tmp_path
):
    steps, folder = steps_heard(probe), RunFolder(tmp_path / "run")
    launch = start(QUICK, "--learn")
    assert probe.trigger("pause_swaps")
    until(folder.model.exists)
    assert launch.interrupt() == 0
    for model in ('""', folder.model):
        launch = start(QUICK | {"run.model": model})
        robot.wait_for(3)
        assert launch.interrupt() == 0
    assert {step.version for step in steps} == {1}
