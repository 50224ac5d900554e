"""Video streams whose frames show their own numbers."""

from fractions import Fraction

import av
import numpy as np

from planet_ros.bags.messages import Message, build_header, build_message
from planet_ros.bags.typestores import typestores_for

OPTIONS = {
    "libx264": {"tune": "zerolatency", "preset": "veryfast", "sc_threshold": "0"},
    "libx265": {"tune": "zerolatency", "preset": "ultrafast", "x265-params": "log-level=none"},
}
KINDS = ("CompressedImage", "CompressedVideo", "FFMPEGPacket")


def numbered(count):
    return (np.full((48, 64, 3), 20 + 5 * number, np.uint8) for number in range(count))


def number_of(picture):
    return round((float(picture.mean()) - 20) / 5)


def packets(pictures, encoder="libx264", key_every=10, options=None):
    codec = av.CodecContext.create(encoder, "w")
    codec.time_base, codec.pix_fmt, codec.gop_size = Fraction(1, 30), "yuv420p", key_every
    codec.options, codec.thread_count = OPTIONS[encoder] if options is None else options, 1
    for number, picture in enumerate(pictures):
        if not number:
            codec.height, codec.width, _ = picture.shape
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts = number
        yield from map(bytes, codec.encode(frame))
    yield from map(bytes, codec.encode(None))


def recorded(topic, time, packet, kind="CompressedImage", label="h264"):
    """As a Humble bag has it, with no definition."""
    header, data = build_header(time // 1000), np.frombuffer(packet, np.uint8)
    if kind == "CompressedImage":
        return Message.of(
            topic, time, build_message(f"sensor_msgs/msg/{kind}", header, label, data)
        )
    name, fields = {
        "CompressedVideo": ("foxglove_msgs", (header.stamp, "", data, label)),
        "FFMPEGPacket": ("ffmpeg_image_transport_msgs", (header, 64, 48, label, 0, 0, False, data)),
    }[kind]
    (store,) = typestores_for(name := f"{name}/msg/{kind}", b"", False)
    return Message(
        topic, name, time, time, bytes(store.serialize_cdr(store.types[name](*fields), name))
    )
