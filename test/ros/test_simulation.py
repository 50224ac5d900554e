"""The whole loop, through `planet run`."""

import json

import numpy as np
from PIL import Image as Picture
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray, UInt32

from planet_ros.bags.find import find_bags
from planet_ros.dataset.cache import read_episodes
from planet_ros.nodes.base import LATCHED
from planet_ros.robot.records import CommandSource, Step, episode_seed
from planet_ros.store.model_file import ModelFile
from planet_ros.store.models import ModelStore
from planet_ros.store.run_folder import RunFolder
from planet_sim import PixelTask
from rig import until
from support import TINY

SHORT = TINY | {"sim.steps": 80, "sim.random_share": 0}


def steps_in(path):
    (bag,) = find_bags(path)
    messages = bag.read(lambda topic, _: topic.endswith("/step"))
    return [Step.unpack(message.parse().data) for message in messages]


def test_lockstep_learns_from_nothing_and_resumes(run, tmp_path):
    folder = RunFolder(tmp_path / "run")
    arguments = ("--clock=lockstep", "--seed=4", "--gif", tmp_path / "first.gif")
    assert run("--fresh", "--episodes=7", *arguments, settings=SHORT).finish() == 0
    bags = sorted(folder.bags.iterdir())
    kinds = [{step.source for step in steps_in(path)} for path in bags]
    assert kinds == [{CommandSource.RANDOM}] * 5 + [{CommandSource.PLANNED}] * 2
    assert [steps_in(path)[0].noise for path in bags[5:]] == [0, 0.2]
    assert Picture.open(tmp_path / "first.gif").n_frames > 5

    # The recorded commands give the recorded frames and rewards again, to the bit.
    config = ModelFile.read(folder.model).config
    (episode,), dropped = read_episodes(find_bags(bags[6])[0], config)
    with PixelTask(config) as env:
        env.reset(seed=episode_seed(4, 6))
        frames, rewards, *_ = zip(*map(env.step, episode.motions[1:]), strict=True)
    assert (episode.steps, dropped) == (10, {})
    np.testing.assert_array_equal(frames, episode.frames[1:])
    np.testing.assert_allclose(rewards, episode.rewards[1:])

    again = run("--clock=lockstep", "--episodes=2", settings={"sim.steps": 80})
    assert again.finish() == 0
    assert "resumed at update 12, with 7 episodes" in again.output
    rounds = [json.loads(line) for line in folder.metrics.read_text().splitlines()]
    assert [(each["episodes"], each["updates"]) for each in rounds] == [
        (count, 4 * (count - 4)) for count in range(5, 10)
    ]
    assert ModelStore(folder).driving().model.version == ModelFile.read(folder.model).version


def test_a_dead_peer_ends_a_lockstep_run_by_name(run):
    launch = run("--fresh", "--clock=lockstep", settings=SHORT)
    launch.wait_for("episode 1:")
    launch.node("learner").kill()
    assert launch.finish() == 1
    assert "the learner was killed by SIGKILL" in launch.output


def test_a_simulation_cannot_reach_a_robot(run, probe):
    outside = [
        probe.listen(kind, topic)
        for kind, topic in [(Float64MultiArray, "/cmd_vel"), (Image, "/image"), (Clock, "/clock")]
    ]
    inside = probe.listen(Float64MultiArray, "/planet_sim/cmd_vel")
    clock = probe.listen(Clock, "/planet_sim/clock")
    episodes = probe.listen(UInt32, "/planet_sim/episode", lambda each: each.data, LATCHED)
    settings = {"command.topic": "/cmd_vel", "camera.topic": "/image", "sim.steps": 80}
    launch = run("--namespace=/", settings=settings)
    until(lambda: len(inside) > 25 and clock)
    assert episodes[:2] == [0, 1]

    node = probe.node
    ours = [each for each in node.get_node_names_and_namespaces() if each[0] != "probe"]
    names = {"controller", "_controller_helper", "recorder", "learner", "bridge"}
    assert {name for name, _ in ours} == names
    for each in ours:
        topics = node.get_publisher_names_and_types_by_node(*each)
        topics += node.get_subscriber_names_and_types_by_node(*each)
        assert all(name.startswith("/planet_sim/") for name, _ in topics), topics
    assert launch.interrupt() == 0
    assert outside == [[], [], []]


def test_in_real_time_a_killed_learner_is_restarted_and_resumes(run, probe):
    steps = probe.listen(Float64MultiArray, "/planet_sim/step", lambda each: Step.unpack(each.data))
    launch = run("--fresh", settings=SHORT)
    launch.wait_for("model version 1 is loaded")
    launch.node("learner").kill()
    launch.wait_for("resumed at update")
    until(lambda: steps[-1].version > 1 and steps[-1].source is CommandSource.PLANNED)
    assert all(step.source is not CommandSource.PLANNED for step in steps if not step.version)
    assert launch.interrupt() == 0
