"""A message is read by its bag's own definition, and else as Jazzy or Humble would send it."""

import pytest
from rosbags.typesys import Stores, get_typestore

from planet_ros.bags.messages import Message, build_header

RANGE = "sensor_msgs/msg/Range"
IDL = f"""{"=" * 80}
IDL: my_msgs/msg/Load
#include "std_msgs/msg/Header.idl"
module my_msgs {{ module msg {{ struct Load {{
  std_msgs::msg::Header header; uint8 kind; float a; float b; float c; float kilograms;
}}; }}; }};
"""


@pytest.mark.parametrize("defined", [True, False])
def test_humbles_range_has_no_variance(defined):
    assert humble_range(RANGE, defined=defined).range == 0.5


def humble_range(kind, definition="", defined=False):
    store = get_typestore(Stores.ROS2_HUMBLE)
    data = bytes(store.serialize_cdr(store.types[RANGE](build_header(0), 1, 2, 3, 4, 0.5), RANGE))
    text = store.generate_msgdef(RANGE, ros_version=2)[0] if defined else definition
    return Message("/range", kind, 0, 0, data, definition=text.encode()).parse()


def test_an_idl_schema_is_used():
    assert humble_range("my_msgs/msg/Load", IDL).kilograms == 0.5
