from planet_ros.config.reference import page
from planet_ros.files import share_folder


def test_the_settings_page_is_up_to_date():
    assert (share_folder() / "docs" / "settings.md").read_text() == page()
