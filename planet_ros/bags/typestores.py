"""The layouts that a recorded message may have."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from rosbags.typesys import (
    Stores,
    TypesysError,
    get_types_from_idl,
    get_types_from_msg,
    get_typestore,
)
from rosbags.typesys.store import Typestore

# For Humble's sqlite3 bags, which define no type.
COMMON_TYPES = {
    "ackermann_msgs/msg/AckermannDrive": "float32 steering_angle\nfloat32 steering_angle_velocity\n"
    "float32 speed\nfloat32 acceleration\nfloat32 jerk",
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header\nAckermannDrive drive",
    "foxglove_msgs/msg/CompressedVideo": "builtin_interfaces/Time timestamp\nstring frame_id\n"
    "uint8[] data\nstring format",
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": "std_msgs/Header header\nint32 width\n"
    "int32 height\nstring encoding\nuint64 pts\nuint8 flags\nbool is_bigendian\nuint8[] data",
}


@cache
def typestore(ros1: bool = False) -> Typestore:
    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)


def typestores_for(kind: str, definition: bytes, ros1: bool) -> Iterator[Typestore]:
    """The bag's own definition comes first, as standard types change between releases."""
    if definition and (own := _defined(kind, definition, ros1)):
        yield own
    if kind in typestore(ros1).types:
        yield typestore(ros1)
    if not ros1 and kind in _humble().types:
        yield _humble()


@cache
def _humble() -> Typestore:
    store = get_typestore(Stores.ROS2_HUMBLE)
    for kind, text in COMMON_TYPES.items():
        store.register(get_types_from_msg(text, kind))
    return store


@cache
def _defined(kind: str, definition: bytes, ros1: bool) -> Typestore | None:
    """Standard types that a definition leaves out are filled in."""
    try:
        text, found = definition.decode(), dict[str, Any]()
        if re.search(r"^\s*module \w+\s*\{", text, re.MULTILINE):
            for part in filter(str.strip, re.split(r"^=+\nIDL: .*\n", text, flags=re.MULTILINE)):
                found |= get_types_from_idl(re.sub(r"(?m)^\s*#.*$", "", part))
        else:
            found = get_types_from_msg(text, kind)
        store, standard = get_typestore(Stores.EMPTY), typestore(ros1).fielddefs
        lacking = [kind]
        for name in lacking:  # grows as fields name more types
            found.setdefault(name, standard.get(name, ([], [])))
            named = re.findall(r"\w+/msg/\w+", str(found[name][1]))
            lacking += [each for each in dict.fromkeys(named) if each not in lacking]
        store.register({name: found[name] for name in lacking if name not in store.types})
    except (TypesysError, ValueError):
        return None
    return store
