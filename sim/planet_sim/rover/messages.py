"""What the rover publishes, as recorded messages: the node and the bags send the same bytes."""

import math

import numpy as np

from planet_ros.bags.messages import Message, build_header, build_image, build_message
from planet_ros.config.interfaces import COUNT, EPISODE
from planet_sim.rover import CAMERA, COMMAND, MARKER, NAMESPACE, ODOMETRY
from planet_sim.rover.world import Rover

GEOMETRY = "geometry_msgs/msg/"


def _message(topic: str, stamp: int, content: object) -> Message:
    return Message.of(f"{NAMESPACE}/{topic}", 1000 * stamp, content)


def _twist(forward: float, turn: float) -> object:
    vectors = (
        build_message(GEOMETRY + "Vector3", *each) for each in ((forward, 0, 0), (0, 0, turn))
    )
    return build_message(GEOMETRY + "Twist", *vectors)


def command(stamp: int, forward: float, turn: float) -> Message:
    return _message(COMMAND, stamp, _twist(forward, turn))


def episode(stamp: int, number: int) -> Message:
    return _message(EPISODE, stamp, build_message(COUNT, number))


def sensed(stamp: int, rover: Rover) -> list[Message]:
    """Odometry, the marker's place as motion capture would give it, and the camera's picture."""
    (x, y, heading), header, unknown = rover.pose, build_header(stamp, "odom"), np.zeros(36)
    turned = build_message(
        GEOMETRY + "Quaternion", 0, 0, math.sin(heading / 2), math.cos(heading / 2)
    )
    pose = build_message(GEOMETRY + "Pose", build_message(GEOMETRY + "Point", x, y, 0), turned)
    odometry = build_message(
        "nav_msgs/msg/Odometry",
        header,
        "base_link",
        build_message(GEOMETRY + "PoseWithCovariance", pose, unknown),
        build_message(GEOMETRY + "TwistWithCovariance", _twist(*rover.twist), unknown),
    )
    marker = build_message(
        GEOMETRY + "PointStamped", header, build_message(GEOMETRY + "Point", *rover.marker, 0)
    )
    return [
        _message(ODOMETRY, stamp, odometry),
        _message(MARKER, stamp, marker),
        _message(CAMERA, stamp, build_image(rover.render(), stamp, "bgr8")),
    ]
