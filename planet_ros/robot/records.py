"""What the nodes tell each other, packed into standard messages."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from planet_ros.config.interfaces import STEP
from planet_ros.errors import PlanetError

BEAT_SECONDS = 0.04  # the most between two heartbeats, or two repeats of a stop


class CommandSource(IntEnum):
    """Where a command came from."""

    PLANNED = 0
    HURRIED = 1  # planned, with iterations left out to meet the deadline
    REPEATED = 2  # no new plan by the tick
    RANDOM = 3
    STOP = 4
    SHADOW = 5  # planned, and not sent to the robot


def stamp_of(message: Any) -> int:
    """A header's stamp in microseconds, which a float64 holds exactly."""
    return message.header.stamp.sec * 1_000_000 + message.header.stamp.nanosec // 1000


def split_stamp(stamp: int) -> tuple[int, int]:
    """Seconds and nanoseconds."""
    seconds, micros = divmod(stamp, 1_000_000)
    return seconds, micros * 1000


@dataclass(frozen=True)
class Step:
    """One tick of the controller. On `step` it is a Float64MultiArray, in this order."""

    episode: int
    number: int  # ticks since the episode began
    source: CommandSource
    last: bool  # the episode ends here
    stamp: int  # of the tick and of its message on `frame`, in microseconds
    has_frame: bool
    frame_age: float  # seconds from the camera frame's arrival to the tick
    camera_stamp: int  # of the camera's frame, in microseconds
    version: int  # of the model; 0 with none
    noise: float
    command: tuple[float, ...]  # as sent, so it acts on the next step's frame
    motion: tuple[float, ...]  # what the robot really got since the previous tick
    readings: tuple[float, ...] = ()  # of the state inputs, with the frame

    def pack(self) -> list[float]:
        *header, command, motion, readings = vars(self).values()
        return [float(value) for value in (*header, len(command), *command, *motion, *readings)]

    @classmethod
    def unpack(cls, data: Sequence[float]) -> "Step":
        try:
            if not all(map(math.isfinite, data[:11])):
                raise ValueError
            episode, number, source, last, stamp, has_frame, age, camera, version, noise = data[:10]
            size, values = int(data[10]), tuple(map(float, data[11:]))
            if not 0 < 2 * size <= len(values):
                raise ValueError
            return cls(
                int(episode),
                int(number),
                CommandSource(int(source)),
                bool(last),
                int(stamp),
                bool(has_frame),
                float(age),
                int(camera),
                int(version),
                float(noise),
                values[:size],
                values[size : 2 * size],
                values[2 * size :],
            )
        except (ValueError, IndexError):
            raise PlanetError(
                f"a message on '{STEP}' is not a step record; give the nodes their own namespace"
            ) from None


class SimTag(NamedTuple):
    """The bridge's `frame_id`. It rides on the image, so it cannot arrive out of order with it."""

    token: str  # of the launch
    episode: int
    index: int  # type: ignore[assignment]
    last: bool

    def pack(self) -> str:
        return f"planet_sim/{self.token}/{self.episode}/{self.index}/{int(self.last)}"

    @classmethod
    def unpack(cls, frame_id: str) -> "SimTag | None":
        match frame_id.split("/"):
            case ["planet_sim", token, episode, index, last] if (episode + index).isdecimal():
                return cls(token, int(episode or 0), int(index or 0), last == "1")
        return None


class Score(NamedTuple):
    """The bridge's running return, on `score`. The stamp ties it to one image."""

    camera_stamp: float
    index: float  # type: ignore[assignment]
    total: float


def episode_seed(seed: int, episode: int, evaluation: bool = False) -> int:
    """Seeds a simulated episode. Evaluation's are odd and all others even, so they never meet."""
    return zlib.crc32(f"{seed}/{episode}".encode()) & ~1 | evaluation
