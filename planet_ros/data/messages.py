"""Standard message types without ROS, and one recorded message."""

from functools import cache
from typing import Any, NamedTuple

from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

ARRAY = "std_msgs/msg/Float64MultiArray"
FLOAT = "std_msgs/msg/Float64"
IMAGE = "sensor_msgs/msg/Image"


@cache
def typestore(ros1: bool = False) -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)


class Message(NamedTuple):
    topic: str
    type: str
    received: int  # nanoseconds, on the recorder's clock
    sent: int  # on the publisher's clock; the same as `received` if the bag does not say
    data: bytes
    ros1: bool = False

    def parse(self) -> Any:
        store = typestore(self.ros1)
        return (store.deserialize_ros1 if self.ros1 else store.deserialize_cdr)(
            self.data, self.type
        )
