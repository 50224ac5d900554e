"""The topics that show what the model thinks, and the list of all topics."""

import numpy as np
import pytest
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Image
from std_msgs.msg import Float64, Float64MultiArray

from planet_ros.config.interfaces import SERVICES, TOPICS
from planet_ros.robot.images import decode
from planet_ros.robot.records import stamp_of
from rig import until
from robots import steps_heard


def test_viewers_see_the_ticks_plan_and_a_frozen_helper_stops_no_tick(start, robot, probe):
    steps, frames = steps_heard(probe), probe.listen(Image, "/frame")
    launch = start({"control.noise": 0, "safety.max_change": [1000]})
    plans = probe.listen(Float64MultiArray, "/controller/plan")
    returns = probe.listen(Float64, "/controller/expected_return")
    pictures = probe.listen(Image, "/controller/imagination", qos=qos_profile_sensor_data)
    until(lambda: min(map(len, (plans, returns, pictures))) > 2)
    (helper := launch.node("planet_ros.nodes.controller.io_process")).suspend()
    count = len(steps)
    until(lambda: len(steps) > count + 5)
    helper.resume()

    picture, plan = pictures[1], plans[1]
    (frame,) = [each for each in frames if stamp_of(each) == stamp_of(picture)]
    assert (picture.height, picture.width) == (14 + 64, 66 * (2 + 4))
    np.testing.assert_array_equal(decode(picture)[14:, :64], decode(frame))
    assert [(each.label, each.size) for each in plan.layout.dim] == [("step", 4), ("field", 1)]
    assert any(step.command[0] == pytest.approx(plan.data[0]) for step in steps)
    assert launch.interrupt() == 0


def test_the_reference_lists_the_nodes_topics_and_services(start, robot, probe):
    launch, node = start({}, "--learn"), probe.node
    listed = {"/" + each.name.lstrip("/"): each for each in TOPICS}
    elsewhere = {"/score", "/clock", "/shadow", "/episode"}  # the bridge's, a mode's, the robot's
    robots = {"/cmd_vel", "/camera/image_raw", "/reward"}
    standard = {"/rosout", "/parameter_events", "/controller/transition_event"}

    def offers():
        names = set(dict(node.get_topic_names_and_types())) - robots - standard
        return {name: found for name in names if (found := node.get_publishers_info_by_topic(name))}

    until(lambda: offers().keys() >= listed.keys() - elsewhere)
    until(lambda: all("UNKNOWN" not in found[0].node_name for found in offers().values()))
    for name, (offer, *_) in offers().items():
        entry = listed[name]
        assert offer.topic_type == entry.type
        assert entry.source == "all" or entry.source in offer.node_name
        assert (offer.qos_profile.durability.name == "TRANSIENT_LOCAL") == entry.latched
    services = node.get_service_names_and_types_by_node("controller", "/")
    triggers = {name for name, kinds in services if kinds == ["std_srvs/srv/Trigger"]}
    assert triggers == {f"/controller/{name}" for name in SERVICES}
    assert launch.interrupt() == 0
