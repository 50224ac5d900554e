import pytest
from geometry_msgs.msg import TwistStamped
from std_msgs.msg import Float32MultiArray

from planet_ros.config.robot import Command
from planet_ros.robot.commands import MotionScale, fill

BASE = {
    "fields": ["angular.z", "linear.x"],
    "low": [-1, -0.1],
    "high": [1, 0.3],
    "mode": "velocity",
}


def test_commands_never_leave_their_limits_and_the_stop_is_zero():
    scale = MotionScale(Command(**BASE))
    assert scale.to_motion([9, -9]).tolist() == [1, -0.1]
    assert scale.to_action(scale.to_motion([0.25, 0.5])) == pytest.approx([0.25, 0.5])
    assert scale.still.tolist() == [0, 0]  # not the middle of the range, which would drive forwards


def test_fields_go_into_messages_by_name_or_in_order():
    twist = fill(TwistStamped(), Command(type="TwistStamped", **BASE), [0.5, 0.25]).twist
    assert (twist.angular.z, twist.linear.x, twist.linear.y) == (0.5, 0.25, 0)
    array = fill(Float32MultiArray(), Command(type="Float32MultiArray", **BASE), [0.5, 0.25])
    assert list(array.data) == [0.5, 0.25]
