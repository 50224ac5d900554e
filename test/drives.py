"""TeleopBag recordings whose right pairing is known, in every storage format."""

import numpy as np
from rosbags import rosbag1, rosbag2

from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import Message, build_header, build_image, build_message, typestore
from planet_ros.bags.writer import BagWriter
from planet_ros.config.interfaces import FLOAT
from planet_ros.dataset.cache import read_episodes
from support import Slider, tiny_config

EPOCH = 1_700_000_000
BASE = {
    "rate": 10,
    "camera.topic": "/camera",
    "command.topic": "/cmd_vel",
    "command.type": "TwistStamped",  # the bags have plain Twists
    "command.fields": ["linear.x"],
    "command.low": [-1],
    "command.high": [300],
    "command.hold": 0.5,
    "reward.topic": "/reward",
}


def base_config(changes=None):
    return tiny_config(BASE | (changes or {}))


def at(seconds, topic, content):
    return Message.of(topic, EPOCH * 10**9 + round(seconds * 1e9), content)


def twist(forward):
    vector = "geometry_msgs/msg/Vector3"
    return build_message(
        "geometry_msgs/msg/Twist",
        build_message(vector, forward, 0, 0),
        build_message(vector, 0, 0, 0),
    )


def picture(value, stamp=0):
    return build_image(np.full((12, 16, 3), value, np.uint8), stamp)


def joints(**positions):
    values, none = np.array([*positions.values()], float), np.zeros(0)
    return build_message(
        "sensor_msgs/msg/JointState", build_header(0), [*positions], values, none, none
    )


def drive(steps=40):
    """Command n is sent in step n, earns the reward n, and is shown by the 30 Hz camera."""
    messages = []
    for n in range(steps + 1):
        messages += [
            at(n / 10 + frame / 30, "/camera", picture(n + (frame > 0))) for frame in range(3)
        ]
        messages.append(at(n / 10 + 0.02, "/cmd_vel", twist(n + 1)))
        messages.append(at(n / 10 + 0.05, "/reward", build_message(FLOAT, n + 1)))
    return in_order(messages)


def in_order(messages):
    return sorted(messages, key=lambda message: message.received)


def write(folder, messages):
    writer = BagWriter(folder, {})
    for message in messages:
        writer.write(message)
    return writer.close()


def write_ros2(path, messages, storage="MCAP", mode=None, store=None):
    writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    if mode:
        writer.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with writer:
        _copy(writer, messages, store or typestore(), lambda message: message.data)
    return path


def write_ros1(path, messages, compression=None):
    def convert(message):
        return typestore().cdr_to_ros1(message.data, message.type)

    writer = rosbag1.Writer(path)
    writer.chunk_threshold = 4000
    if compression:
        writer.set_compression(writer.CompressionFormat[compression])
    with writer:
        _copy(writer, messages, typestore(ros1=True), convert)
    return path


def _copy(writer, messages, store, convert):
    connections = {}
    for each in messages:
        if each.topic not in connections:
            connections[each.topic] = writer.add_connection(each.topic, each.type, typestore=store)
        writer.write(connections[each.topic], each.received, convert(each))


def episodes_in(path, config=None):
    (bag,) = find_bags(path)
    return read_episodes(bag, config or base_config())


def slider_bag(folder, seed, stray=None):
    """15 steps of the slider under random commands. Its first pixel is the seed."""
    slider, random, messages = Slider(), np.random.default_rng(seed), []
    image, _ = slider.reset(seed)
    for step in range(16):
        image[0, 0, 0] = seed % 256
        messages.append(at(step / 10, "/camera", build_image(image, 0)))
        image, reward, *_ = slider.step([command := random.uniform(-1, 1)])
        reward = stray if stray and step == 5 else reward
        messages.append(at(step / 10 + 0.02, "/cmd_vel", twist(command)))
        messages.append(at(step / 10 + 0.05, "/reward", build_message(FLOAT, reward)))
    return write(folder, in_order(messages))
