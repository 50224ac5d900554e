import pytest

from planet_ros.control.estop import EStop
from planet_ros.errors import PlanetError


class Buttons:
    def __init__(self, *files):
        self.now = 0.0
        self.estop = EStop("/estop", "reset", files, lambda: self.now)

    def say(self, name, pressed, after=1.0):
        self.now += after
        self.estop.hear(name, pressed, self.now)
        self.estop.store()

    def resets(self, *present):
        try:
            self.estop.reset(present)
        except PlanetError:
            assert self.estop.latched
        return not self.estop.latched


def test_a_button_that_left_while_pressed_takes_a_false_from_a_newer_publisher():
    buttons = Buttons()
    buttons.say("wall", False)
    buttons.say("once", True)
    buttons.say("wall", False)
    assert not buttons.resets("wall")
    buttons.say("again", False)
    assert not buttons.resets("wall", "once")  # it has not left after all
    assert buttons.resets("wall")


def test_an_old_release_that_comes_twice_does_not_undo_a_press():
    estop = EStop("/estop", "reset")
    for pressed, sent in [(False, 1.0), (True, 60.0), (False, 1.0)]:
        estop.hear("a", pressed, sent)
    with pytest.raises(PlanetError, match="still says true"):
        estop.reset(["a"])


@pytest.mark.parametrize("content", [None, b"", b"[1"])
def test_the_latch_is_stored_until_it_is_reset_even_if_its_file_is_damaged(tmp_path, content):
    Buttons(path := tmp_path / "estop").say("a", True)
    if content is not None:
        path.write_bytes(content)
    buttons = Buttons(path)
    assert not buttons.resets("a")
    buttons.say("a", False)
    assert buttons.resets("a")
    assert not Buttons(path).estop.latched


@pytest.mark.parametrize(
    ("gaps", "dies"), [([1] * 6, True), ([0.1, 2, 0.4, 9, 1, 3], False), ([0.1] * 10, False)]
)
def test_only_a_periodic_publisher_can_fall_silent(gaps, dies):
    buttons = Buttons()
    for gap in gaps:
        buttons.say("a", False, gap)
    buttons.now += 2.9
    assert not buttons.estop.silence()
    buttons.now += 60
    assert bool(buttons.estop.silence()) == dies
    buttons.say("restarted", False)
    assert not buttons.estop.silence()


def test_a_person_who_presses_in_rhythm_is_not_periodic():
    buttons = Buttons()
    for count in range(8):
        buttons.say("a", count % 2 == 0)
    buttons.now += 60
    assert not buttons.estop.silence()
