"""Messages from a ROS 1 bag, streamed from the front: `rosbags` refuses one that has no index."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, RecordType, read_bytes, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from planet_ros.bags.compression import check_size, decompress
from planet_ros.bags.messages import Message
from planet_ros.errors import PlanetError

MAGIC = b"#ROSBAG V2.0\n"


def read_ros1(path: Path, select: Callable[[str, str], bool]) -> Iterator[Message]:
    connections: dict[int, Message | None] = {}  # each with an empty message of its kind
    size, index = path.stat().st_size, 0
    with path.open("rb") as file:
        if file.read(len(MAGIC)) != MAGIC:
            raise PlanetError("it does not begin as a ROS 1 bag")
        for header, data in _records(file, size):
            operation = header.get_uint8("op")
            if operation == RecordType.BAGHEADER:
                index = int.from_bytes(header["index_pos"], "little")
            elif operation == RecordType.CONNECTION:
                about = Header.read(io.BytesIO(len(data).to_bytes(4, "little") + data))
                topic, kind = (
                    header.get_string("topic"),
                    normalize_msgtype(about.get_string("type")),
                )
                empty = Message(topic, kind, 0, 0, b"", True, about["message_definition"])
                connections[header.get_uint32("conn")] = empty if select(topic, kind) else None
            elif operation == RecordType.MSGDATA and (
                wanted := connections[header.get_uint32("conn")]
            ):
                time = header.get_time("time")
                yield wanted._replace(received=time, sent=time, data=data)
    if not 0 < index <= size:
        raise PlanetError("it has no index")


def _records(file: BinaryIO, end: int) -> Iterator[tuple[Header, bytes]]:
    while file.tell() < end:
        header = Header.read(file)
        data = read_bytes(file, check_size(read_uint32(file)))
        if header.get_uint8("op") != RecordType.CHUNK:
            yield header, data
        elif data:  # an unfinished chunk has no length, and its records follow it
            data = decompress(header.get_string("compression"), data, header.get_uint32("size"))
            yield from _records(io.BytesIO(data), len(data))
