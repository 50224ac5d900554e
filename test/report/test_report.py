import base64
import io
import json
import shutil
from contextlib import closing
from dataclasses import replace
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import Message, build_array, build_message
from planet_ros.bags.writer import BagWriter
from planet_ros.cli.main import main
from planet_ros.config import flatten
from planet_ros.config.interfaces import FLOAT
from planet_ros.dataset.cache import read_episodes
from planet_ros.learning.learner import Learner
from planet_ros.learning.metrics import read_rounds
from planet_ros.report.run import read_run
from planet_ros.report.ticks import Ticks
from planet_ros.robot.records import CommandSource, Step
from planet_ros.store.model_file import ModelFile
from planet_ros.store.run_folder import RunFolder
from support import random_bags, tiny_config

HOSTILE = '<script>alert("é")<script> & {{7*7}} $x^$ \''
CONFIG = tiny_config()


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pictures, self.text = set(), {}, ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            source = dict(attributes)["src"]
            assert source.startswith("data:image/")
            self.pictures[dict(attributes)["alt"]] = base64.b64decode(source.partition(",")[2])

    def handle_data(self, data):
        self.text += data

    def picture(self, name):
        return Image.open(io.BytesIO(self.pictures[name]))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = RunFolder(tmp_path_factory.mktemp("run"))
    random_bags(CONFIG, folder.bags, range(6), steps=60)
    with closing(Learner(CONFIG, folder)) as learner:
        learner.take(find_bags(folder.bags))
        while learner.ready:
            learner.train()
    return folder


@pytest.fixture
def folder(trained, tmp_path):
    return RunFolder(shutil.copytree(trained.path, tmp_path / HOSTILE))


def episodes_in(folder):
    return [read_episodes(bag, CONFIG)[0][0] for bag in find_bags(folder.bags)]


def ticking_bag(folder, changes, topic="/step"):
    """Ticks 100 ms apart, each with its changes to a planned one."""
    writer = BagWriter(folder, {})
    plain = Step(0, 0, CommandSource.PLANNED, False, 0, True, 0.02, 0, 1, 0, (0,), (0,))
    for number, change in changes.items():
        step = replace(plain, number=number, stamp=100_000 * number, **change)
        writer.write(Message.of(topic, step.stamp * 1000, build_array(step.pack())))
    writer.write(Message.of(f"/{HOSTILE}", 0, build_message(FLOAT, 1.0)))
    return writer.close()


def test_the_page_stands_alone_and_keeps_text_as_text(folder, trained):
    ticking_bag(folder.bags, {0: {}, 1: {"version": 2}}, f"/{HOSTILE}/step")
    assert main(["report", str(folder.path)]) == 0
    page = Page(folder.report)
    assert not page.tags & {"script", "link", "a", "iframe"}
    assert page.text.count(HOSTILE) == 5  # title, heading, folder and two topics
    assert "leave out 1 of 7 bags" in page.text

    held_out = episodes_in(trained)[3]
    for number in (1, 5, 6, 10, 50):
        true = page.picture(f"True frame {number}")
        np.testing.assert_array_equal(true, held_out.frames[number - 1])
    assert "sees 5 frames" in page.text
    assert "predicts 45" in page.text
    animation = page.picture("The true frames beside the model's, animated")
    assert (animation.size, animation.n_frames > 40) == ((128, 64), True)


def test_returns_join_what_the_learner_read_and_what_came_after(folder):
    random_bags(CONFIG, folder.bags, range(6, 8))
    expected = [episode.rewards.sum() for episode in episodes_in(folder)]
    assert read_run(folder).review.returns == pytest.approx(expected)
    shutil.rmtree(folder.learner)
    assert read_run(folder).review.returns == pytest.approx(expected)


def test_ticks_are_counted_as_the_controller_counts_them(tmp_path):
    repeated = {"source": CommandSource.REPEATED, "has_frame": False}
    ticking_bag(tmp_path, {0: {}, 1: repeated, 2: {"version": 3}, 5: {"version": 3}})
    ticks = Ticks(find_bags(tmp_path))
    assert (ticks.missed, [swap[1:] for swap in ticks.swaps]) == (3, [(2, 1, 3)])
    assert [each.tolist() for each in ticks.milliseconds.values()] == [[100, 100, 300], [20] * 3]


def test_training_in_one_process_claims_no_timing(trained):
    assert not read_run(trained).ticks.milliseconds


def test_a_run_that_has_hardly_begun(tmp_path, capsys, trained):
    folder = RunFolder(tmp_path / "run")
    assert main(["report", str(folder.path)]) == 2
    assert not folder.path.exists()
    random_bags(CONFIG, folder.bags, [0])
    assert main(["report", str(folder.path)]) == 2
    assert "give --model or --config" in capsys.readouterr().err
    (config := tmp_path / "robot.yaml").write_text(json.dumps(flatten(CONFIG)))
    assert main(["report", str(folder.path), f"--config={config}", f"--out={tmp_path}/a.html"]) == 0
    assert list(Page(tmp_path / "a.html").pictures) == ["The return of each episode"]
    assert main(["report", str(folder.path), f"--model={trained.model}"]) == 0
    assert "Model frame 20" in Page(folder.report).pictures
    Learner(CONFIG, folder, ModelFile.read(trained.model)).close()
    assert read_run(folder).model.version == ModelFile.read(trained.model).version


def test_figures_that_are_cut_short_or_not_finite(folder):
    (first, _) = read_rounds(folder)
    with folder.metrics.open("a") as file:
        file.write(json.dumps(first | {"kl": np.nan, "image": np.inf}) + '\n{"time": 17')
    assert len(read_rounds(folder)) == 3
    assert main(["report", str(folder.path)]) == 0


def test_tensorboard_reads_the_same_figures(trained):
    events = EventAccumulator(str(trained.learner)).Reload()
    for tag, name in (("loss/kl", "kl"), ("held_out/image_error", "image_error")):
        expected = [(each["updates"], pytest.approx(each[name])) for each in read_rounds(trained)]
        assert [(each.step, each.value) for each in events.Scalars(tag)] == expected
    returns = [episode.rewards.sum() for episode in episodes_in(trained)]
    assert [each.value for each in events.Scalars("episode/return")] == pytest.approx(returns)
