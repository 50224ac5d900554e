"""The recorder's bags define their types, so a machine without the package can read them."""

import importlib

import nav_msgs.msg
import pytest
from geometry_msgs.msg import PoseStamped
from rosbags.typesys import get_types_from_msg

from planet_ros.bags.find import find_bags
from planet_ros.bags.messages import typestore
from planet_ros.nodes.definitions import definition_of
from rig import until


@pytest.mark.parametrize("package", ["sensor_msgs", "shape_msgs", "type_description_interfaces"])
def test_definitions_have_the_fields_of_the_standard_ones(package):
    classes = vars(importlib.import_module(f"{package}.msg"))
    standard = typestore().fielddefs
    kinds = {f"{package}/msg/{name}" for name in classes} & set(standard)
    assert kinds
    for kind in kinds:
        for name, (_, fields) in get_types_from_msg(definition_of(kind).decode(), kind).items():
            assert fields == standard[name][1]


@pytest.mark.skipif(not hasattr(nav_msgs.msg, "Goals"), reason="nav_msgs has no Goals")
def test_a_type_that_only_the_bag_defines_is_read(start, probe, robot, tmp_path):
    assert "nav_msgs/msg/Goals" not in typestore().types
    goals = nav_msgs.msg.Goals(goals=[PoseStamped(), PoseStamped()])
    goals.goals[1].pose.position.y = 2.5
    publisher = probe.node.create_publisher(type(goals), "/goals", 10)
    probe.node.create_timer(0.05, lambda: publisher.publish(goals))
    launch = start({"record.topics": ["/goals"]})
    until(lambda: len(robot.commands) >= 5 and publisher.get_subscription_count())
    assert launch.interrupt() == 0
    bags = find_bags(tmp_path / "run" / "bags")
    read = [each.parse() for bag in bags for each in bag.read(lambda topic, _: topic == "/goals")]
    assert {each.goals[1].pose.position.y for each in read} == {2.5}
