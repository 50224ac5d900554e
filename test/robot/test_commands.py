import numpy as np
import pytest

from planet_ros.config import build, flatten
from planet_ros.errors import PlanetError
from planet_ros.nodes.graph import message_class
from planet_ros.robot.command_writer import CommandWriter
from planet_ros.robot.commands import MotionScale, read
from planet_ros.robot.constants import unreached

BASE = {
    "fields": ["angular.z", "linear.x"],
    "low": [-1, -0.1],
    "high": [1, 0.3],
    "mode": "velocity",
}
GRIPPER = {"type": "Bool", "mode": "gripper", "fields": ["data"], "low": [0], "high": [1]}
POSE = {
    "type": "PoseStamped",
    "mode": "position",
    "fields": ["position.x", "position.y"],
    "speed": [1, 1],
}
DOWN = [
    "position.z=0.2",
    "orientation.x=1",
    "orientation.y=0",
    "orientation.z=0",
    "orientation.w=0",
]


def writer(**changes):
    command = build(flatten({"command": BASE | changes})).command
    return CommandWriter(command, "command", 0.1, message_class), command


def written(values, **changes):
    made, command = writer(**changes)
    message = made.write(np.array(values, float))
    assert read(message, command)[0].values == pytest.approx(values)
    return message


def test_commands_never_leave_their_limits_and_the_stop_is_zero():
    scale = MotionScale(build(flatten({"command": BASE})))
    assert scale.to_motion([9, -9]).tolist() == [1, -0.1]
    assert scale.to_action(scale.to_motion([0.25, 0.5])) == pytest.approx([0.25, 0.5])
    assert scale.still.tolist() == [0, 0]  # not the middle of the range, which would drive forwards


def test_a_gripper_is_open_or_shut():
    scale = MotionScale(build(flatten({"command": BASE, "extra_commands.hand": GRIPPER})))
    assert [scale.to_motion([0, 0, action])[2] for action in (-0.1, 0.1)] == [0, 1]


def test_fields_go_into_messages_by_name_or_in_order():
    twist = written([0.5, 0.25], type="TwistStamped").twist
    assert (twist.angular.z, twist.linear.x, twist.linear.y) == (0.5, 0.25, 0)
    assert list(written([0.5, 0.25], type="Float32MultiArray").data) == [0.5, 0.25]
    state = written([0.5, 0.25], type="JointState", fields=["a", "b.pos"])
    assert (state.name, list(state.velocity), list(state.position)) == (
        ["a", "b.pos"],
        [0.5, 0.25],
        [],
    )
    assert written([1], **GRIPPER).data is True


def test_any_type_is_written_by_its_paths_with_its_constants():
    pose = written([0.5, 0.25], **POSE, constants=DOWN).pose
    assert (pose.position.y, pose.position.z, pose.orientation.w) == (0.25, 0.2, 0)
    fields = {"fields": ["array[1].id", "array.1.intensity"], "low": [0, 0], "high": [255, 1]}
    feedback = written(
        [7, 0.5], type="sensor_msgs/JoyFeedbackArray", constants=["array[0].type=2"], **fields
    )
    assert [(each.type, each.id) for each in feedback.array] == [(2, 0), (0, 7)]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        (POSE, "says nothing of pose.position.z, pose.orientation.x"),
        (POSE | {"fields": ["position.x", "positon.y"]}, "did you mean 'position'"),
        (POSE | {"fields": ["position.x", "position"]}, "not one number"),
        (POSE | {"constants": ["position.z=high"]}, "cannot be 'high'"),
        (POSE | {"constants": ["position.z"]}, "must be PATH=VALUE"),
        ({"type": "std_msgs/Int8MultiArray", "low": [-200, 0], "high": [1, 1]}, "from -128 to 127"),
        ({"type": "std_msgs/Int8MultiArray"}, "takes whole numbers"),
        ({"type": "absent_msgs/Thing"}, "source its package"),
        ({"type": "Twsit"}, "did you mean 'Twist'"),
        ({"type": "geometry_msgs/Accel", "fields": ["linear.x", "__class__"]}, "must be a path"),
        ({"type": "Twist", "constants": ["linear.y=1"]}, "a stop would not zero"),
        ({"type": "GripperCommand"}, "too slow"),
    ],
)
def test_a_command_that_cannot_be_written_is_refused_at_the_start(changes, words):
    with pytest.raises(PlanetError, match=words):
        writer(**changes)


def test_a_pose_must_be_near_its_constants_and_either_sign_of_a_quaternion_will_do():
    measured, wanted = (
        written([0, 0], **POSE, constants=DOWN),
        {"position.z": 0.2, "orientation.x": -1},
    )
    assert not unreached(wanted, measured, 0.05)
    assert "position.z is at 0.2" in unreached(wanted | {"position.z": 0.3}, measured, 0.05)
    assert "orientation.w" in unreached(wanted | {"orientation.w": 0.3}, measured, 0.05)
