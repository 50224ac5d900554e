"""Pictures from an H.264 or HEVC stream, whose messages each hold one frame's packet."""

import re
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from planet_ros.errors import PlanetError
from planet_ros.robot.nal import START, FrameCounter, is_key_frame, sniff_codec

NO_KEY_FRAME = "the video has not reached a key frame yet"
BROKEN = "the video lost a packet, and has not reached the next key frame; check the network"
NO_PARAMETERS = "the video's key frames lack its parameter sets; have the driver repeat them"
MAX_PIXELS = 8192 * 8192  # 8K video has half as many
OTHER_CODECS = r"av1|vp[89]"


class VideoFrame(NamedTuple):
    """Stands in for an image message. Its colours are converted only if it is used."""

    header: Any
    frame: Any  # PyAV's

    def pixels(self) -> NDArray[np.uint8]:
        # PyAV's frame keeps a converter, which two threads must not share.
        from av.video.reformatter import VideoReformatter

        rgb = VideoReformatter().reformat(self.frame, format="rgb24", threads=1)
        return np.asarray(rgb.to_ndarray(), np.uint8)


def is_video(message: Any) -> bool:
    """A CompressedImage is known by its content, as drivers name the format as they like."""
    if hasattr(message, "step"):
        return False
    if not hasattr(message, "header") or hasattr(message, "pts"):
        return True
    starts = bytes(message.data[:4]).startswith((START, b"\0" + START))
    return starts and "compressedDepth" not in message.format


class VideoDecoder:
    """Give it every packet, in order. A picture that rests on a missing one is never returned."""

    def __init__(self) -> None:
        self.codec: Any = None
        self.waiting = NO_KEY_FRAME  # why there is no picture, until a key frame
        self.counter, self.headers = FrameCounter(), b""

    def decode(self, message: Any) -> VideoFrame | None:
        """None if the packet completes no picture. One that cannot be used is a `PlanetError`."""
        import av  # only now, as most robots send no video

        data = bytes(message.data)
        label = message.encoding if hasattr(message, "pts") else message.format
        if re.search(OTHER_CODECS, label.lower()) or START not in data[:8]:
            raise PlanetError(f"cannot decode '{label}' video; have the driver send H.264 or HEVC")
        if self.waiting:
            self._wait_for_key_frame(data, label)
            if self.waiting:
                return None
            data, self.headers = self.headers + data, b""
        try:
            if self.codec.name == "h264" and not self.counter.follows(data):
                raise PlanetError(BROKEN)
            frames = self.codec.decode(av.Packet(data))
            if any(each.is_corrupt for each in frames):
                raise PlanetError(BROKEN)
        except (av.FFmpegError, PlanetError):
            self.waiting = BROKEN
            raise PlanetError(BROKEN) from None
        header = getattr(message, "header", None) or SimpleNamespace(stamp=message.timestamp)
        return VideoFrame(header, frames[-1]) if frames else None

    def _wait_for_key_frame(self, data: bytes, label: str) -> None:
        import av

        # Some drivers send the parameter sets in a packet of their own, and some only once.
        if name := sniff_codec(data):
            if not self.codec or self.codec.name != name:
                self.codec = av.CodecContext.create(name, "r")
                self.codec.thread_count = 1  # more would each hold a frame back
                self.codec.options = {"max_pixels": str(MAX_PIXELS)}
                if name == "hevc":  # which otherwise skips frames with no word of the loss
                    self.codec.options |= {"err_detect": "explode"}
            self.headers = data
        if self.codec and is_key_frame(data, self.codec.name):
            self.codec.flush_buffers()  # so that no later frame is built on one from before a loss
            self.waiting, self.headers = "", b"" if name else self.headers
        elif not name:
            hevc = re.search("hevc|265", label.lower())
            if not self.codec and is_key_frame(data, "hevc" if hevc else "h264"):
                self.waiting = NO_PARAMETERS
            raise PlanetError(self.waiting)
