"""`planet inspect` and `planet train --bags`, on teleop bags."""

import json

import numpy as np
import pytest
from PIL import Image

from drives import BASE, at, drive, in_order, joints, twist, write
from planet_ros import Agent
from planet_ros.bags.messages import build_array, build_image, build_message
from planet_ros.cli.main import main
from planet_ros.config import build
from planet_ros.config.files import read_settings, shipped_configs
from planet_ros.config.interfaces import FLOAT
from planet_ros.errors import PlanetError
from planet_ros.store.model_file import ModelFile
from support import TINY, Slider, random_bags


def test_inspect_describes_a_bag_and_drafts_a_config_that_reads_it(tmp_path, capsys):
    messages = [m for m in drive() if m.topic != "/camera" or not 31 < m.sent % 10**10 / 1e8 < 36]
    bag, draft, picture = write(tmp_path, messages), tmp_path / "robot.yaml", tmp_path / "seen.png"
    assert main(["inspect", str(bag), f"--draft={draft}", f"--picture={picture}"]) == 0
    text = capsys.readouterr().out
    for words in ("30.0 Hz", "16x12 rgb8", "1 gaps", "linear.x 1 to 41", "1 dropped: gap in"):
        assert words in text
    assert Image.open(picture).size == (8 * 264, 192)
    config = build(read_settings(str(draft)))
    assert (config.command.fields, config.command.high) == (("linear.x",), (41,))
    assert main(["inspect", str(bag), f"--config={draft}", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"]["usable"] == 35
    assert main(["inspect", str(bag), f"--draft={draft}"]) == 2  # it may hold the user's edits


def test_inspect_does_not_take_step_records_for_commands(config, tmp_path, capsys):
    (bag,) = random_bags(config, tmp_path, [0])
    assert main(["inspect", str(bag)]) == 0
    text = capsys.readouterr().out
    assert "value0" not in text
    assert text.endswith("give its --config.\n")


def test_an_arrays_draft_keeps_the_recorded_limits_and_never_guesses_the_mode(tmp_path, capsys):
    elbow = [at(0.1 * step, "/cmd_vel", build_array([0.7 + 0.1 * step])) for step in range(7)]
    bag = write(tmp_path, in_order(elbow + [m for m in drive(9) if m.topic == "/camera"]))
    assert main(["inspect", str(bag), f"--draft={tmp_path}/arm.yaml"]) == 0
    assert "Usable steps" in capsys.readouterr().out
    settings = read_settings(f"{tmp_path}/arm.yaml")
    assert (settings["command.low"], settings["command.high"]) == ([0.7], [1.3])
    with pytest.raises(PlanetError, match=r"command\.mode"):
        build(settings)


@pytest.mark.parametrize("name", ["wheeled-base", "arm", "rover"])
def test_the_shipped_robots_are_valid(name):
    assert build(read_settings(str(shipped_configs()[name]))).action_size >= 2


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    """The slider, driven gently to the left and hard to the right. Its reward is near 1000."""
    folder = tmp_path_factory.mktemp("bags")
    for seed in range(12):
        slider, random, messages = Slider(), np.random.default_rng(seed), []
        image, _ = slider.reset(seed)
        for step in range(30):
            command = random.choice([-0.6, -0.6, 1.0])
            messages += [at(step / 10, each, build_image(image, 0)) for each in ("/camera", "/top")]
            messages.append(at(step / 10 - 0.01, "/joints", joints(slide=50 * slider.x)))
            image, reward, *_ = slider.step([command])
            messages.append(at(step / 10 + 0.02, "/cmd_vel", twist(command)))
            messages.append(at(step / 10 + 0.05, "/reward", build_message(FLOAT, 1000 + reward)))
        write(folder, in_order(messages))
    (folder / "junk.mcap").write_bytes(b"junk")
    return folder


@pytest.fixture
def train(bags, tmp_path):
    def run(updates, changes):
        settings = TINY | BASE | {"command.high": [1], "training.updates": 100} | changes
        (tmp_path / "robot.yaml").write_text(json.dumps(settings))
        arguments = [f"{tmp_path}/robot.yaml", f"--bags={bags}", f"--run-dir={tmp_path}/run"]
        assert main(["train", *arguments, *[f"--updates={updates}"] * bool(updates)]) == 0
        return tmp_path / "run" / "model.safetensors"

    return run


def test_two_cameras_and_a_state_train_to_a_good_verdict_past_a_bad_bag(train, capsys, caplog):
    inputs = {"extra_cameras.top.topic": "/top", "state.x.topic": "/joints"}
    agent = Agent.load(train(400, inputs | {"state.x.fields": ["position.slide"]}))
    assert "junk.mcap is damaged" in caplog.text
    assert capsys.readouterr().out.count(": yes (") == 3
    slider = Slider()
    slider.reset(0)
    slider.x, commands = 1.0, []
    for _ in range(8):
        commands.append(agent.act([slider.render()] * 2, state=[50 * slider.x]))
        slider.step(commands[-1])
    assert abs(slider.x - 0.4) < 0.3
    assert min(commands) >= -0.6 - 1e-6  # the limit is -1, but the bags never went there
    with pytest.raises(PlanetError, match="2 cameras"):
        agent.act(slider.render())


def test_no_reward_no_control_and_then_a_changed_reward_relabels(train, tmp_path, capsys):
    few = {"training.updates": 2}
    path = train(4, few | {"reward.topic": ""})
    assert "Verdict: not ready" in capsys.readouterr().out
    with pytest.raises(PlanetError, match="trained with no reward"):
        Agent.load(path)
    assert main(["nodes", f"{tmp_path}/robot.yaml", f"--model={path}", "--no-learn"]) == 2

    for factor in (1, -1e-6):
        source = f"def reward(moment):\n    return {factor} * moment['/reward'].data\n"
        (tmp_path / "task.py").write_text(source)
        train(0, few | {"reward.function": "task.py:reward", "reward.inputs": ["/reward"]})
        tensors = ModelFile.read(path).tensors
        assert tensors["reward_offset"] == pytest.approx(1000 * factor, rel=2e-3)
        assert tensors["reward_scale"] == pytest.approx(1 / abs(factor), rel=0.05)
    assert Agent.load(path).act(np.zeros((64, 64, 3), np.uint8)).shape == (1,)
