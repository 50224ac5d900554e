"""Message types without ROS, and one recorded message."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from rosbags.serde import SerdeError

from planet_ros.bags.typestores import typestore, typestores_for
from planet_ros.config.interfaces import ARRAY, FLOAT, IMAGE
from planet_ros.config.message_types import full_type
from planet_ros.config.robot import CAMERA_TYPES
from planet_ros.errors import PlanetError, one_line
from planet_ros.robot.records import split_stamp

FLOATS = (FLOAT, "std_msgs/msg/Float32")
IMAGES = tuple(map(full_type, CAMERA_TYPES))
JOINT_STATE, ODOMETRY = "sensor_msgs/msg/JointState", "nav_msgs/msg/Odometry"


def build_message(kind: str, *fields: Any) -> Any:
    """A standard message from its fields, in order."""
    return typestore().types[kind](*fields)


def build_header(stamp: int, frame_id: str = "") -> Any:
    time = build_message("builtin_interfaces/msg/Time", *split_stamp(stamp))
    return build_message("std_msgs/msg/Header", time, frame_id)


def build_image(
    pixels: NDArray[np.uint8], stamp: int, encoding: str = "rgb8", frame_id: str = ""
) -> Any:
    height, width, _ = pixels.shape
    return build_message(
        IMAGE, build_header(stamp, frame_id), height, width, encoding, 0, 3 * width, pixels.ravel()
    )


def build_array(values: Sequence[float]) -> Any:
    return build_message(
        ARRAY, build_message("std_msgs/msg/MultiArrayLayout", [], 0), np.array(values, float)
    )


class Message(NamedTuple):
    topic: str
    type: str
    received: int  # nanoseconds, on the recorder's clock
    sent: int  # on the publisher's clock; the same as `received` if the bag does not say
    data: bytes
    ros1: bool = False
    definition: bytes = b""  # of the type, if the bag has it

    @classmethod
    def of(cls, topic: str, time: int, content: Any) -> "Message":
        """The recorded form of a message from `build_message`."""
        kind = content.__msgtype__
        return cls(topic, kind, time, time, bytes(typestore().serialize_cdr(content, kind)))

    def parse(self) -> Any:
        cause = ""
        for store in typestores_for(self.type, self.definition, self.ros1):
            try:
                read = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
                return read(self.data, self.type)
            except (SerdeError, KeyError, IndexError, ValueError) as error:
                cause = cause or one_line(error)
        if not cause:
            raise PlanetError(
                f"the bag does not define {self.type}, the type of {self.topic}; record it with "
                "`ros2 bag record` from Iron or later, or republish it as a standard type"
            )
        raise PlanetError(
            f"a message on {self.topic} does not fit its type ({cause}); record it again"
        )
