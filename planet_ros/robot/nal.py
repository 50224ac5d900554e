"""The little that must be read of a video packet itself, as FFmpeg hides a lost H.264 frame.

A packet is a run of NAL units, each after a start code (ITU-T H.264 and H.265, annex B).
"""

from collections.abc import Iterator

START = b"\0\0\1"
HEAD_BYTES = 64  # of a unit, which hold all that is read here
SLICE, IDR, SEI, SPS, RECOVERY_POINT = 1, 5, 6, 7, 6  # H.264's unit types, and an SEI's
HEVC_KEY_FRAMES, HEVC_VPS = range(16, 22), b"\x40\x01"
PLAIN_PROFILES = (66, 77, 88)  # whose parameter sets say nothing of chroma


def units(packet: bytes) -> Iterator[bytes]:
    """The first bytes of each."""
    place = packet.find(START)
    while 0 <= place < len(packet) - 4:
        yield packet[place + 3 : place + 3 + HEAD_BYTES].replace(b"\0\0\3", b"\0\0")
        place = packet.find(START, place + 3)


def sniff_codec(packet: bytes) -> str:
    """Empty unless the packet has a stream's parameter sets."""
    heads = list(units(packet))
    if any(each.startswith(HEVC_VPS + b"\x0c") for each in heads):
        return "hevc"
    return "h264" if any(each[0] & 31 == SPS for each in heads) else ""


def is_key_frame(packet: bytes, codec: str) -> bool:
    if codec == "hevc":
        return any(each[0] >> 1 in HEVC_KEY_FRAMES for each in units(packet))
    return any(
        each[0] & 31 == IDR or each[:2] == bytes([SEI, RECOVERY_POINT]) for each in units(packet)
    )


class _Bits:
    def __init__(self, data: bytes) -> None:
        self.text = format(int.from_bytes(b"\1" + data), "b")[1:]

    def take(self, count: int) -> int:
        taken, self.text = self.text[:count], self.text[count:]
        return int(taken or "0", 2)

    def golomb(self) -> int:
        return self.take(2 * max(0, self.text.find("1")) + 1) - 1


class FrameCounter:
    """Follows H.264's `frame_num`, which counts the frames that later ones refer to."""

    def __init__(self) -> None:
        self.width = 0  # of that number, in bits; 0 if it cannot be followed
        self.last: int | None = None

    def follows(self, packet: bytes) -> bool:
        """False if such a frame is missing before this packet."""
        if is_key_frame(packet, "h264"):
            self.last = None
        for unit in units(packet):
            if (kind := unit[0] & 31) == SPS:
                self.width = _frame_number_width(_Bits(unit[1:]))
            elif kind in (SLICE, IDR) and self.width:
                bits = _Bits(unit[1:])
                for _ in range(3):  # the first macroblock, the slice's type and its parameter set
                    bits.golomb()
                number, last = bits.take(self.width), self.last
                if unit[0] >> 5:  # others refer to it
                    self.last = number
                return last is None or (number - last) % 2**self.width <= 1
        return True


def _frame_number_width(bits: _Bits) -> int:
    profile, _, _ = bits.take(8), bits.take(16), bits.golomb()
    if profile not in PLAIN_PROFILES:
        bits.take(bits.golomb() == 3)
        _, _, _, scaled = bits.golomb(), bits.golomb(), bits.take(1), bits.take(1)
        if scaled:  # lists of any length come next
            return 0
    return min(bits.golomb() + 4, 16)
