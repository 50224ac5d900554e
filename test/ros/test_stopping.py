"""Whatever fails, the robot stops, and the operator learns why."""

import os
import signal
import time

import numpy as np
import pytest
from geometry_msgs.msg import TwistStamped
from rosgraph_msgs.msg import Clock

from planet_ros.bags.find import find_bags
from planet_ros.host import udp_buffer_limit
from planet_ros.middleware import dds_profile
from planet_ros.robot.records import CommandSource, split_stamp, stamp_of
from rig import until
from robots import BASE, QUICK, Robot, steps_heard


def test_stale_frames_deactivation_and_the_launchers_death(start, probe, robot):
    steps, said = steps_heard(probe), probe.figures("/controller")
    launch = start(activate=False)
    until(lambda: said.get("text") == "ok")
    assert not robot.commands
    probe.activate()
    robot.moves()
    robot.blind = lambda *_: True
    until(lambda: "no frames on /camera/image_raw" in said["text"])
    robot.is_stopped_and_then_left_alone()
    assert (steps[-1].source, steps[-1].last) == (CommandSource.STOP, True)
    robot.blind = lambda *_: False
    robot.moves()
    assert steps[-1].episode == 1

    assert not probe.change_state("activate")  # it is active, and must live on
    assert probe.change_state("deactivate")
    robot.is_stopped_and_then_left_alone()
    probe.activate()
    robot.moves()
    launch.process.kill()  # the launcher alone
    until(lambda: not launch.members())
    until(lambda: robot.commands[-1] == 0)
    assert "Traceback" not in launch.output
    assert "watchdog stopped" not in launch.output


def test_the_watchdog_stops_a_frozen_controllers_robot_and_a_dead_ones(start, probe, robot):
    said = probe.figures("/controller")
    launch = start()
    robot.moves()
    (controller := launch.node("controller")).suspend()
    robot.is_stopped_and_then_left_alone()
    count = len(robot.commands)
    controller.resume()
    until(lambda: said["active"] == "False" and "activate" in said["text"])
    robot.is_left_alone()
    assert not any(robot.commands[count:])

    launch.node("watchdog").kill()  # it is started again
    launch.wait_for("the watchdog was killed")
    armed = probe.figures("/watchdog")
    until(lambda: armed.get("trips") == "0")
    probe.activate()
    robot.moves()
    until(lambda: armed["armed"] == "True")
    controller.kill()
    robot.is_stopped_and_then_left_alone()
    assert launch.finish() == 1


@pytest.mark.parametrize("name", ["SIGTSTP", "SIGSTOP", "SIGQUIT", "SIGKILL"])
def test_what_a_terminal_does_to_the_whole_launch_stops_the_robot(name, start, probe, robot):
    armed, launch = probe.figures("/watchdog"), start()
    robot.moves()
    until(lambda: armed["armed"] == "True")
    os.killpg(launch.process.pid, getattr(signal, name))
    if name == "SIGTSTP":  # Ctrl-Z, which the kernel drops for a group that no shell controls
        launch.node("watchdog").send_signal(signal.SIGTSTP)
        launch.node("controller").suspend()
    robot.is_stopped_and_then_left_alone()
    count = len(robot.commands)
    if "STOP" in name or "TSTP" in name:
        os.killpg(launch.process.pid, signal.SIGCONT)
        launch.wait_for("then run `planet activate`")
        assert launch.interrupt() == 0
    until(lambda: not launch.members())
    assert not any(robot.commands[count:])
    assert "Traceback" not in launch.output


def test_after_a_long_gap_only_a_person_starts_the_robot(start, probe, robot):
    said = probe.figures("/controller")
    start()

    def stays_still_until_activated(mend, cause):
        until(lambda: said["state"] == "latched")
        assert cause in said["text"]
        count = len(robot.commands)
        mend()
        robot.shows(30)
        assert len(robot.commands) == count
        probe.activate()
        robot.moves()
        until(lambda: said["state"] == "driving")

    robot.moves()
    robot.blind = lambda *_: True
    stays_still_until_activated(lambda: setattr(robot, "blind", lambda *_: False), "no frames on")
    probe.node.destroy_subscription(robot.listener)  # the base's driver ends
    stays_still_until_activated(robot.listen, "nobody listens to /cmd_vel")


def test_a_clock_that_is_slow_paces_the_ticks_and_one_that_crawls_stops_them(start, probe, robot):
    clock, state = probe.node.create_publisher(Clock, "/clock", 10), {"now": 10**8, "step": 5000}

    def advance():  # at half speed
        state["now"] += state["step"]
        message = Clock()
        message.clock.sec, message.clock.nanosec = split_stamp(state["now"])
        clock.publish(message)

    probe.node.create_timer(0.01, advance)
    steps, said = steps_heard(probe), probe.figures("/controller")
    start({"use_sim_time": True})
    robot.moves()
    began, count = state["now"], len(steps)
    until(lambda: state["now"] - began >= 1.2e6)
    assert 4 <= len(steps) - count <= 8  # and 12 by the wall clock
    episode, state["now"] = steps[-1].episode, 0
    until(lambda: steps[-1].episode > episode and steps[-1].source is CommandSource.PLANNED)
    for step in (200, 0):
        state["step"] = step
        robot.is_stopped_and_then_left_alone()
        until(lambda: said["state"] == "latched" and "/clock" in said["text"])
        state["step"] = 5000
        probe.activate()
        robot.moves()
        until(lambda: said["state"] == "driving")


@pytest.mark.parametrize("description", [BASE | {"command.type": "TwistStamped"}])
def test_a_base_whose_clock_is_off_gets_commands_and_stops(start, probe, description):
    robot, frames = Robot(probe), []

    def judge(message):
        """As diff_drive_controller does, on a clock that is 0.6 s ahead."""
        now = time.time() + 0.6
        frames.append(message.header.frame_id)
        if now - (stamp_of(message) / 1e6 or now) < 0.5:
            robot.obey(message.twist.angular.z)

    probe.node.create_subscription(TwistStamped, "/cmd_vel", judge, 100)
    launch = start()
    robot.wait_for(5)
    launch.node("controller").kill()
    until(lambda: robot.commands[-3:] == [0, 0, 0])
    launch.finish()
    assert (len(robot.commands), set(frames)) == (len(frames), {""})

    heard = probe.listen(TwistStamped, "/cmd_vel")
    start({"command.frame_id": "tool"})  # for MoveIt Servo, which restamps nothing
    header = until(lambda: heard)[0].header
    assert (header.frame_id, header.stamp.sec) == ("tool", pytest.approx(time.time(), abs=60))


OUT_OF_MEMORY = """\
def reward(moment):
    import torch

    def fail(*_, **__):
        raise torch.OutOfMemoryError("CUDA out of memory")

    torch.autograd.grad = fail
    return 1.0
"""


def test_control_goes_on_when_the_learner_raises(start, probe, robot, tmp_path):
    (tmp_path / "task.py").write_text(OUT_OF_MEMORY)
    steps, said = steps_heard(probe), probe.figures("/learner")
    launch = start(QUICK | {"reward.function": f"{tmp_path}/task.py:reward"}, "--learn")
    until(lambda: "OutOfMemoryError: CUDA out of memory" in said["text"])
    robot.wait_for(10)
    assert CommandSource.STOP not in {step.source for step in steps}
    os.killpg(launch.process.pid, signal.SIGINT)
    assert launch.process.wait(60) == 0
    assert not launch.members()


@pytest.mark.skipif(udp_buffer_limit() < 2**22, reason="raw frames need net.core.rmem_max")
def test_killing_a_recorder_of_raw_frames_holds_up_no_tick(start, probe, robot, tmp_path):
    robot.picture = lambda: np.full((240, 320, 3), 99, np.uint8)
    steps, launch = steps_heard(probe), start({"record.raw_frames": True})
    for _ in range(3):
        robot.wait_for(12)
        recorder = launch.node("recorder")
        assert "udp" in recorder.environ().get(next(iter(dds_profile())))
        recorder.kill()
    robot.wait_for(12)
    assert CommandSource.STOP not in {step.source for step in steps}
    assert launch.interrupt() == 0
    bags = find_bags(tmp_path / "run" / "bags")
    assert sum(1 for bag in bags for _ in bag.read(lambda topic, _: "image_raw" in topic)) > 60
