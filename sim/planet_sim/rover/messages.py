"""What the rover publishes, as recorded messages: the node and the bags send the same bytes."""

import math

import numpy as np

from planet_ros.config.interfaces import COUNT, EPISODE
from planet_ros.data.messages import Message, build, build_header, build_image
from planet_sim.rover import CAMERA, COMMAND, MARKER, NAMESPACE, ODOMETRY
from planet_sim.rover.world import Rover

GEOMETRY = "geometry_msgs/msg/"


def _message(topic: str, stamp: int, content: object) -> Message:
    return Message.of(f"{NAMESPACE}/{topic}", 1000 * stamp, content)


def _twist(forward: float, turn: float) -> object:
    vectors = (build(GEOMETRY + "Vector3", *each) for each in ((forward, 0, 0), (0, 0, turn)))
    return build(GEOMETRY + "Twist", *vectors)


def command(stamp: int, forward: float, turn: float) -> Message:
    return _message(COMMAND, stamp, _twist(forward, turn))


def episode(stamp: int, number: int) -> Message:
    return _message(EPISODE, stamp, build(COUNT, number))


def sensed(stamp: int, rover: Rover) -> list[Message]:
    """Odometry, the marker's place as motion capture would give it, and the camera's picture."""
    (x, y, heading), header, unknown = rover.pose, build_header(stamp, "odom"), np.zeros(36)
    turned = build(GEOMETRY + "Quaternion", 0, 0, math.sin(heading / 2), math.cos(heading / 2))
    pose = build(GEOMETRY + "Pose", build(GEOMETRY + "Point", x, y, 0), turned)
    odometry = build(
        "nav_msgs/msg/Odometry",
        header,
        "base_link",
        build(GEOMETRY + "PoseWithCovariance", pose, unknown),
        build(GEOMETRY + "TwistWithCovariance", _twist(*rover.twist), unknown),
    )
    marker = build(GEOMETRY + "PointStamped", header, build(GEOMETRY + "Point", *rover.marker, 0))
    return [
        _message(ODOMETRY, stamp, odometry),
        _message(MARKER, stamp, marker),
        _message(CAMERA, stamp, build_image(rover.render(), stamp, "bgr8")),
    ]
