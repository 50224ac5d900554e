"""A disk that fills up under the running nodes."""

from contextlib import suppress

import pytest

from planet_ros.bags.find import find_bags
from planet_ros.robot.records import CommandSource
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder
from rig import Host, needs_namespaces, options, until
from robots import QUICK, steps_heard

pytestmark = needs_namespaces


@pytest.fixture
def disk(tmp_path):
    host = Host("--mount")
    (tmp_path / "run").mkdir()
    host.run("mount", "-t", "tmpfs", "-o", "size=100m", "none", tmp_path / "run")
    yield host
    host.close()


def test_a_full_disk_is_reported_and_damages_nothing(disk, start, probe, robot, launches, tmp_path):
    folder = RunFolder(f"/proc/{disk.holder.pid}/root{tmp_path}/run")
    steps, problems = steps_heard(probe), probe.problems()
    arguments = [tmp_path / "robot.yaml", f"--run-dir={tmp_path / 'run'}"]
    arguments += options(QUICK | {"record.min_free_mb": 0})
    launches.append(disk.planet_run(arguments, tmp_path / "log"))
    probe.activate()
    until(lambda: steps and steps[-1].version >= 2)
    (learner := launches[0].node("learner")).suspend()  # so that it has bags left to learn from
    robot.wait_for(10)

    with (folder.path / "ballast").open("wb", buffering=0) as ballast:

        def fill():
            with suppress(OSError):
                while ballast.write(bytes(2**16)):
                    pass
            return True

        fill()
        learner.resume()
        for words in ("recording is paused", "No space left"):
            until(lambda words=words: fill() and any(words in each for each in problems))
    models = [ModelFile.read(path) for path in folder.path.rglob("*.safetensors")]
    bags = find_bags(folder.bags)
    assert len(models) >= 4
    assert all(list(bag.read(lambda *_: True)) and not bag.problems for bag in bags)

    (folder.path / "ballast").unlink()
    until(lambda: steps[-1].version > max(model.version for model in models))
    until(lambda: len(find_bags(folder.bags)) > len(bags) + 1)
    assert CommandSource.STOP not in {step.source for step in steps}
    assert launches[0].interrupt() == 0
