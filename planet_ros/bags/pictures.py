"""A recorded camera's pictures, be they images or a video's packets."""

from collections.abc import Callable
from typing import Any

from planet_ros.bags.messages import Message
from planet_ros.config.interfaces import IMAGE
from planet_ros.errors import PlanetError
from planet_ros.robot.video import VideoDecoder, is_video

Pending = Callable[[], Any]  # gives what `read_picture` takes, or raises a `PlanetError`


class PictureStream:
    """Give it every message of one topic, in order. An image is parsed only if it is used."""

    def __init__(self) -> None:
        self.video: VideoDecoder | None = None
        self.known = False  # whether it is a video

    def add(self, message: Message) -> Pending | None:
        """None for a packet that completes no picture."""
        if message.type == IMAGE or (self.known and not self.video):
            return message.parse
        try:
            content = message.parse()
            if not self.known:
                self.known, self.video = True, VideoDecoder() if is_video(content) else None
            frame = self.video.decode(content) if self.video else content
        except PlanetError as error:
            return _failing(str(error))
        return None if frame is None else lambda: frame


def _failing(cause: str) -> Pending:
    def fail() -> None:
        raise PlanetError(cause)

    return fail
