"""Messages from one storage file: MCAP, sqlite3 or ROS 1, plain or zstd-compressed."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import zstandard
from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk
from rosbags.rosbag1 import Reader as Ros1Reader

from planet_ros.data.messages import Message
from planet_ros.errors import PlanetError

SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd")
MAX_BYTES = 2**29  # of a message or a chunk, decompressed; a 16-bit RGBA 8K frame has half
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# Called once for each topic and type, messages or not. Returns whether they are wanted.
Select = Callable[[str, str], bool]


def read_file(path: Path, select: Select) -> Iterator[Message]:
    """The wanted messages, in stored order. Where the file is damaged, its library raises."""
    if path.suffix == ".zstd":
        with tempfile.TemporaryDirectory() as folder:
            plain = Path(folder, path.stem)
            with zstandard.open(path) as source, plain.open("wb") as target:
                shutil.copyfileobj(source, target)
            yield from read_file(plain, select)
        return
    reader = {".mcap": _read_mcap, ".db3": _read_sqlite, ".bag": _read_ros1}[path.suffix]
    for message in reader(path, select):
        # CDR starts with a zero byte, so this needs no word from the metadata.
        if not message.ros1 and message.data.startswith(ZSTD_MAGIC):
            _check_size(zstandard.frame_content_size(message.data))
            data = zstandard.decompress(message.data, max_output_size=MAX_BYTES)
            message = message._replace(data=data)
        yield message


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise PlanetError(f"a message or chunk of {size} bytes is over the limit of {MAX_BYTES}")


def _read_mcap(path: Path, select: Select) -> Iterator[Message]:
    # Streamed from the front, as a file that was cut short has no index.
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str] | None] = {}
    with path.open("rb") as file:
        for outer in StreamReader(file, emit_chunks=True, record_size_limit=MAX_BYTES).records:
            inner = [outer]
            if isinstance(outer, records.Chunk):
                _check_size(outer.uncompressed_size)
                inner = breakup_chunk(outer, validate_crc=True)
            for record in inner:
                if isinstance(record, records.Message):
                    if channel := channels[record.channel_id]:
                        yield Message(*channel, record.log_time, record.publish_time, record.data)
                elif isinstance(record, records.Schema):
                    types[record.id] = record.name
                elif isinstance(record, records.Channel) and record.id not in channels:
                    channel = (record.topic, types.get(record.schema_id, ""))
                    channels[record.id] = channel if select(*channel) else None


def _read_sqlite(path: Path, select: Select) -> Iterator[Message]:
    log = path.with_name(f"{path.name}-wal")
    with tempfile.TemporaryDirectory() as folder:
        # Only an immutable database is sure to stay untouched, but that ignores an unmerged log.
        uri = f"{path.absolute().as_uri()}?immutable=1"
        if log.is_file() and log.stat().st_size:
            for file in (path, log):
                shutil.copyfile(file, Path(folder, file.name))
            uri = Path(folder, path.name).as_uri()
        with closing(sqlite3.connect(uri, uri=True)) as database:
            rows = database.execute("SELECT id, name, type FROM topics").fetchall()
            topics = {int(key): (name, kind) for key, name, kind in rows if select(name, kind)}
            for key, time, data in database.execute(
                "SELECT topic_id, timestamp, data FROM messages "
                f"WHERE topic_id IN ({','.join(map(str, topics))}) ORDER BY id"
            ):
                yield Message(*topics[key], time, time, data)


def _read_ros1(path: Path, select: Select) -> Iterator[Message]:
    with Ros1Reader(path) as reader:
        wanted = [each for each in reader.connections if select(each.topic, each.msgtype)]
        for connection, time, data in reader.messages(wanted) if wanted else ():
            yield Message(connection.topic, connection.msgtype, time, time, bytes(data), ros1=True)
