import re

import pytest

from planet_ros.config.interfaces import CONFIGURED
from planet_ros.config.reference import pages
from planet_ros.config.settings import fields
from planet_ros.files import share_folder

PAGES = [*share_folder().glob("*.md"), *share_folder().glob("docs/*.md")]


@pytest.mark.parametrize("name", pages())
def test_the_generated_pages_are_up_to_date(name):
    assert (share_folder() / "docs" / name).read_text() == pages()[name], "run `make docs`"


def test_every_setting_that_names_a_topic_is_listed():
    assert {each.name for each in CONFIGURED} == {n for n, _ in fields() if n.endswith("topic")}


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
