"""Messages from one storage file: MCAP, sqlite3 or ROS 1, plain or zstd-compressed."""

import shutil
import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import zstandard
from mcap import records
from mcap.stream_reader import StreamReader, breakup_chunk

from planet_ros.bags.compression import MAX_BYTES, check_size, decompress
from planet_ros.bags.messages import Message
from planet_ros.bags.ros1 import read_ros1

SUFFIXES = (".mcap", ".db3", ".bag", ".mcap.zstd", ".db3.zstd")
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

# Called for each topic and type, messages or not. Returns whether they are wanted.
Select = Callable[[str, str], bool]


def read_file(path: Path, select: Select) -> Iterator[Message]:
    """The wanted messages, in stored order. Where the file is damaged, its library raises."""
    kind = Path(path.name.removesuffix(".zstd")).suffix
    reader = {".mcap": _read_mcap, ".db3": _read_sqlite, ".bag": read_ros1}[kind]
    for message in reader(path, select):
        # CDR starts with a zero byte, so this needs no word from the metadata.
        if not message.ros1 and message.data.startswith(ZSTD_MAGIC):
            message = message._replace(data=decompress("zstd", message.data))
        yield message


def _read_mcap(path: Path, select: Select) -> Iterator[Message]:
    # Streamed from the front, as a file that was cut short has no index.
    schemas: dict[int, tuple[str, bytes]] = {}
    channels: dict[int, tuple[str, str, bytes] | None] = {}
    with zstandard.open(path) if path.suffix == ".zstd" else path.open("rb") as file:
        for outer in StreamReader(file, emit_chunks=True, record_size_limit=MAX_BYTES).records:
            inner = [outer]
            if isinstance(outer, records.Chunk):
                data = decompress(outer.compression, outer.data, outer.uncompressed_size)
                inner = breakup_chunk(replace(outer, compression="", data=data), validate_crc=True)
            for record in inner:
                if isinstance(record, records.Message):
                    if channel := channels[record.channel_id]:
                        times = record.log_time, record.publish_time or record.log_time
                        yield Message(*channel[:2], *times, record.data, definition=channel[2])
                elif isinstance(record, records.Schema):
                    schemas[record.id] = record.name, record.data
                elif isinstance(record, records.Channel) and record.id not in channels:
                    channel = (record.topic, *schemas.get(record.schema_id, ("", b"")))
                    channels[record.id] = channel if select(*channel[:2]) else None


def _read_sqlite(path: Path, select: Select) -> Iterator[Message]:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(sqlite3.connect(_openable(path, Path(folder)), uri=True)) as database,
    ):
        # Without this, SQLite refuses all of a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema=ON")
        rows = database.execute("SELECT id, name, type FROM topics").fetchall()
        topics = {int(key): (name, kind) for key, name, kind in rows if select(name, kind)}
        definitions = {}
        with suppress(sqlite3.OperationalError):  # Humble has no such table
            query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
            definitions = {kind: text.encode() for kind, text in database.execute(query)}
        for key, time, size, data in database.execute(
            f"SELECT topic_id, timestamp, length(data), iif(length(data) > {MAX_BYTES}, '', data) "
            f"FROM messages WHERE topic_id IN ({','.join(map(str, topics))}) ORDER BY id"
        ):
            check_size(size)
            topic, kind = topics[key]
            yield Message(topic, kind, time, time, data, definition=definitions.get(kind, b""))


def _openable(path: Path, scratch: Path) -> str:
    """A URI for the database, through which the user's file cannot be changed."""
    log, copy = path.with_name(f"{path.name}-wal"), scratch / "copy.db3"
    if path.suffix == ".zstd":
        with zstandard.open(path) as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
    elif log.is_file() and log.stat().st_size:  # which an immutable database would ignore
        shutil.copyfile(path, copy)
        shutil.copyfile(log, scratch / "copy.db3-wal")
    else:
        return f"{path.absolute().as_uri()}?immutable=1"
    return copy.as_uri()
