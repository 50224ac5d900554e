import re

import pytest

from planet_ros.config import build, flatten
from planet_ros.config.files import parse
from planet_ros.config.interfaces import CONFIGURED
from planet_ros.config.reference import pages
from planet_ros.config.settings import fields
from planet_ros.control.checks import Reports, safety_checks
from planet_ros.control.estop import EStop
from planet_ros.control.sensors import SensorCache
from planet_ros.control.state_machine import State
from planet_ros.files import share_folder
from planet_ros.robot.limiter import Limiter

PAGES = [*share_folder().glob("*.md"), *share_folder().glob("docs/*.md")]


@pytest.mark.parametrize("name", pages())
def test_the_generated_pages_are_up_to_date(name):
    assert (share_folder() / "docs" / name).read_text() == pages()[name], "run `make docs`"


def test_every_setting_that_names_a_topic_is_listed():
    assert {each.name for each in CONFIGURED} == {
        n for n, _ in fields() if n.endswith(("topic", "button"))
    }


def test_every_link_leads_somewhere():
    links = [(page, to) for page in PAGES for to in re.findall(r"\]\(([^):]+)\)", page.read_text())]
    assert len(links) > 30
    for page, link in links:
        file, _, anchor = link.partition("#")
        target = page.parent / (file or page.name)
        assert target.exists(), (page, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.replace(" ", "-")) for h in headings], link


def test_the_safety_page_lists_every_check_and_state(config):
    page = (share_folder() / "docs" / "safety.md").read_text()
    checks = safety_checks(SensorCache(config), EStop("", ""), Limiter(config), Reports())
    assert all(f"`{name}`" in page for name in (*State, *(each.name for each in checks)))
    for example in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL):
        assert build(flatten(parse(example, "an example"))).action_size


def test_the_tour_names_files_that_exist():
    page = (share_folder() / "docs" / "code-tour.md").read_text()
    names = re.findall(r"`([\w/]+\.py)`", page)
    assert len(names) > 40
    assert [name for name in names if not any((share_folder() / "planet_ros").rglob(name))] == []
