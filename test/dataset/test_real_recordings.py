"""Clocks, trajectories, time-outs and publishers, as they are in people's bags."""

import numpy as np
import pytest

from drives import (
    BASE,
    EPOCH,
    at,
    base_config,
    drive,
    episodes_in,
    in_order,
    joints,
    picture,
    twist,
    write,
)
from planet_ros.bags.messages import build_array, build_header, build_message
from planet_ros.cli.main import main
from planet_ros.config.interfaces import FLOAT
from planet_ros.dataset.pairing import BEYOND_LIMITS
from planet_ros.robot.records import split_stamp
from support import tiny_config

UNREWARDED = {"reward.topic": ""}
ARM = UNREWARDED | {"command.type": "JointTrajectory", "command.mode": "position"}
ARM |= {
    "command.fields": ["elbow"],
    "command.low": [-2],
    "command.high": [2],
    "command.speed": [0.5],
}


def camera(seconds):
    return [at(n / 10, "/camera", picture(n)) for n in range(round(10 * seconds))]


def by_frame(episodes):
    """Each step's motion, by the number that its frame shows."""
    return {
        int(frame): motion
        for each in episodes
        for frame, motion in zip(each.frames[1:, 0, 0, 0], each.motions[1:, 0], strict=True)
    }


def trajectory(*points, stamp=0.0, velocities=()):
    none, kind = np.zeros(0), "trajectory_msgs/msg/JointTrajectory"

    def point(position, due):
        due = build_message("builtin_interfaces/msg/Duration", *split_stamp(round(1e6 * due)))
        values = np.array([position]), np.array(velocities, float), none, none
        return build_message(f"{kind}Point", *values, due)

    header = build_header(round(1e6 * (EPOCH + stamp)) if stamp else 0)
    return build_message(kind, header, ["elbow"], [point(*each) for each in points])


@pytest.mark.parametrize(
    ("later", "speeds"),
    [
        ([(1.02, trajectory((1.2, 3)))], [0.4] * 30 + [0] * 5),
        ([(1.02, trajectory((0.6, 2), stamp=2.02))], [0.2] * 30 + [0] * 5),
        ([(1.02, trajectory((0.4, 1), (0, 3)))], [0.4] * 10 + [-0.2] * 20 + [0] * 5),
        ([(1.02, trajectory((1.2, 3))), (2.02, trajectory((0, 2)))], [0.4] * 10 + [-0.2] * 20),
        ([(1.02, trajectory((1.2, 3))), (2.02, trajectory())], [0.4] * 10 + [0] * 25),
        ([(1.02, trajectory((1.2, 3), stamp=-9000))], [0.4] * 30),
    ],
    ids=["far", "stamped", "two points", "replaced", "cancelled", "another clock"],
)
def test_a_trajectory_is_followed_as_its_controller_would(tmp_path, later, speeds):
    commands = [at(time, "/cmd_vel", each) for time, each in [(0, trajectory((0.0, 0))), *later]]
    episodes, dropped = episodes_in(
        write(tmp_path, in_order(camera(5) + commands)), base_config(ARM)
    )
    motions = by_frame(episodes)
    assert not dropped
    assert [motions[n] for n in range(1, 11 + len(speeds))] == pytest.approx(
        [0] * 10 + speeds, abs=1e-3
    )


def test_a_trajectory_with_velocities_is_a_cubic(tmp_path):
    commands = [(0, trajectory((0.0, 0))), (1.02, trajectory((1.0, 4), velocities=[0]))]
    messages = camera(6) + [at(time, "/cmd_vel", each) for time, each in commands]
    motions = by_frame(episodes_in(write(tmp_path, in_order(messages)), base_config(ARM))[0])
    assert sum(motions.values()) / 10 == pytest.approx(1)
    assert motions[12] < 0.1 < 0.35 < motions[30] < 0.375


def keyboard(keeps, reports):
    """Two key presses, 3 s apart, and a zero. The wheel's angle shows what the robot did."""
    messages = camera(6.5) + [
        at(t, "/cmd_vel", twist(v)) for t, v in ((0, 1), (3.02, 2), (6.02, 0))
    ]
    times = np.arange(0, 6.5, 0.02)
    speeds = np.where(times < 3, 1, 2) * (times < 6) * (keeps | (times % 3 < 0.5))
    if reports:
        angles = zip(times, 0.02 * speeds.cumsum(), strict=True)
        messages += [at(time, "/joint_states", joints(wheel=angle)) for time, angle in angles]
    return in_order(messages)


@pytest.mark.parametrize(
    ("keeps", "reports", "hold", "outcome"),
    [
        (True, True, None, 2),
        (False, True, None, 0),
        (True, False, 0, 2),
        (False, False, 0.5, 0),
        (True, False, None, "set command.hold"),
        (True, True, 0.5, "the robot moves on when commands cease"),
        (False, True, 0, "the robot stops when commands cease"),
    ],
)
def test_the_time_out_is_stated_or_seen_and_never_guessed(tmp_path, keeps, reports, hold, outcome):
    settings = BASE | UNREWARDED | {"command.hold": hold}
    config = tiny_config({key: value for key, value in settings.items() if value is not None})
    episodes, dropped = episodes_in(write(tmp_path, keyboard(keeps, reports)), config)
    motions = by_frame(episodes)
    assert motions[33] == pytest.approx(2)
    if isinstance(outcome, str):
        ((cause, count),) = dropped.items()
        assert (outcome in cause, count, 50 in motions) == (True, 51, False)
    else:
        assert (motions[50], dropped) == (pytest.approx(outcome), {})


def test_commands_far_beyond_the_limits_are_dropped_and_counted(tmp_path):
    episodes, dropped = episodes_in(write(tmp_path, drive()), base_config({"command.high": [20]}))
    assert (max(by_frame(episodes)), dropped) == (25, {BEYOND_LIMITS: 15})
    arm = camera(2) + [at(n / 10, "/cmd_vel", build_array([9.0])) for n in range(20)]
    config = base_config(ARM | {"command.type": "Float64MultiArray"})
    assert episodes_in(write(tmp_path, in_order(arm)), config) == ([], {BEYOND_LIMITS: 19})


@pytest.mark.parametrize("speed", [0.5, 1, 3])
def test_a_simulator_recorded_in_wall_time_is_paired_by_its_clock(tmp_path, speed):
    ticks = [
        at(
            n / 100,
            "/clock",
            build_message("rosgraph_msgs/msg/Clock", build_header(n * 10**4).stamp),
        )
        for n in range(420)
    ]
    start = EPOCH * 10**9
    messages = [
        each._replace(received=(time := start + round((each.received - start) / speed)), sent=time)
        for each in in_order(drive() + ticks)
    ]
    (episode,), dropped = episodes_in(write(tmp_path, messages))
    assert (episode.rewards.tolist(), dropped) == ([*range(41)], {})
    np.testing.assert_allclose(episode.motions[:, 0], range(41), atol=1e-3)


@pytest.mark.parametrize("seconds", [0.08, 0.5, 30])
@pytest.mark.parametrize("place", range(100, 105))
def test_after_the_clock_steps_back_every_step_is_right_or_dropped(tmp_path, seconds, place):
    frames = [at(n / 30, "/camera", picture(n)) for n in range(121)]
    messages, back = (
        in_order(frames + [m for m in drive() if m.topic != "/camera"]),
        round(1e9 * seconds),
    )
    messages[place:] = [
        m._replace(received=m.received - back, sent=m.sent - back) for m in messages[place:]
    ]
    episodes, _ = episodes_in(write(tmp_path, messages))
    assert sum(each.steps for each in episodes) >= 36
    for each in episodes:
        # Reward and command n come 0.05 and 0.02 s into step n, which began at (n - 1) / 10.
        true_times = each.frames[:, 0, 0, 0] / 30
        assert each.rewards[1:].tolist() == np.floor(10 * true_times[1:] + 0.5).tolist()
        np.testing.assert_allclose(each.motions[1:, 0], 10 * true_times[1:], atol=1e-3)


@pytest.mark.parametrize(("rate", "rival"), [(50, 0.0), (10, 0.0), (50, -1.0)])
def test_two_publishers_of_one_joint_are_named(tmp_path, capsys, rate, rival):
    messages = camera(4) + [at(n / 10, "/cmd_vel", build_array([1.0])) for n in range(40)]
    messages += [at(n / 50, "/joint_states", joints(elbow=1 + n / 1000)) for n in range(200)]
    config = base_config(ARM | {"command.type": "Float64MultiArray"})
    assert not episodes_in(write(tmp_path / "alone", in_order(messages)), config)[1]
    messages += [
        at(n / rate + 0.007, "/joint_states", joints(elbow=rival)) for n in range(4 * rate)
    ]
    cause = "two publishers on /joint_states disagree on elbow; stop one"
    assert episodes_in(bag := write(tmp_path, in_order(messages)), config) == ([], {cause: 40})
    assert main(["inspect", str(bag)]) == 0
    assert cause in capsys.readouterr().out


def test_an_input_that_is_only_occasional_stands_however_old(tmp_path):
    (path := tmp_path / "task.py").write_text("def reward(moment): return moment['/goal'].data")
    config = base_config({"reward.function": f"{path}:reward", "reward.inputs": ["/goal"]})
    goals = [at(-900 + 100 * n, "/goal", build_message(FLOAT, n)) for n in range(6)]
    assert set(episodes_in(write(tmp_path, goals + drive()), config)[0][0].rewards[1:]) == {5}
