from contextlib import suppress

import numpy as np
import pytest

from drives import EPOCH, base_config, drive, episodes_in, in_order, write
from planet_ros.errors import PlanetError
from planet_ros.robot.video import BROKEN, NO_KEY_FRAME, VideoDecoder
from videos import KINDS, number_of, numbered, packets, recorded


def stream(topic, missing=(), encoder="libx264", kind="CompressedImage", options=None):
    return [
        recorded(topic, EPOCH * 10**9 + number * 10**8, packet, kind, encoder)
        for number, packet in enumerate(packets(numbered(40), encoder, options=options))
        if number not in missing
    ]


def with_commands(tmp_path, messages):
    return write(tmp_path, in_order(messages + [m for m in drive() if m.topic != "/camera"]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_a_video_that_begins_between_key_frames_is_used_from_the_next(kind, encoder, tmp_path):
    (episode,), dropped = episodes_in(
        with_commands(tmp_path, stream("/camera", range(3), encoder, kind))
    )
    assert dropped == {NO_KEY_FRAME: 7}
    assert list(map(number_of, episode.frames)) == list(range(10, 40))
    np.testing.assert_allclose(episode.motions[1:, 0], range(11, 40), atol=1e-3)


@pytest.mark.parametrize("encoder", ["libx264", "libx265"])
def test_no_picture_rests_on_a_lost_packet(encoder, tmp_path):
    episodes, dropped = episodes_in(with_commands(tmp_path, stream("/camera", [14], encoder)))
    assert [list(map(number_of, e.frames)) for e in episodes] == [[*range(14)], [*range(20, 40)]]
    assert dropped == {BROKEN: 5}


def test_a_second_camera_may_be_a_video_with_b_frames(tmp_path):
    wrist = stream("/wrist", options={"bf": "2", "sc_threshold": "0"})
    bag = write(tmp_path, in_order(wrist + drive(38)))
    (episode,), _ = episodes_in(bag, base_config({"extra_cameras.wrist.topic": "/wrist"}))
    shown = [number_of(frame[64:]) for frame in episode.frames]
    assert shown == list(range(len(shown)))
    assert len(shown) > 34


def test_damaged_packets_never_raise_anything_else_and_the_stream_recovers():
    random, decoder = np.random.default_rng(0), VideoDecoder()
    good = list(packets(numbered(20)))
    for _ in range(300):
        packet = bytearray(good[random.integers(20)])
        packet[random.integers(len(packet))] = random.integers(256)
        with suppress(PlanetError):
            decoder.decode(recorded("/camera", 0, bytes(packet[: random.integers(1, 999)])).parse())
    frames = [decoder.decode(recorded("/camera", 0, each).parse()) for each in good]
    assert number_of(frames[-1].pixels()) == 19


def test_another_codec_is_named():
    with pytest.raises(PlanetError, match="cannot decode 'av1' video"):
        VideoDecoder().decode(recorded("/camera", 0, b"\x12\0\n", "CompressedVideo", "av1").parse())


def test_parameter_sets_may_come_alone_and_are_named_if_they_never_come():
    first, *later = packets(numbered(3))
    cut = first.index(b"\0\0\1\x65")  # where the key frame itself begins
    parameters, key, second = (
        recorded("", 0, x).parse() for x in (first[:cut], first[cut:], later[0])
    )
    with pytest.raises(PlanetError, match="lack its parameter sets"):
        (decoder := VideoDecoder()).decode(key)
    assert decoder.decode(parameters) is None
    assert [number_of(decoder.decode(each).pixels()) for each in (key, second)] == [0, 1]
