"""Topics that others own: what to subscribe with, and what is wrong when nothing connects."""

import difflib
import importlib
from collections.abc import Callable, Collection
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from planet_ros.config.interfaces import HELPER
from planet_ros.config.message_types import full_type
from planet_ros.errors import PlanetError
from planet_ros.nodes.base import BaseNode


def message_class(name: str) -> Any:
    module, _, short = full_type(name).replace("/", ".").rpartition(".")
    try:
        return getattr(importlib.import_module(module), short)
    except (ImportError, AttributeError):
        raise PlanetError(f"the type {name} is unknown; source its package") from None


def newest(depth: int = 1) -> QoSProfile:
    """A best-effort reader hears both kinds of publisher."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def fitting(offers: Collection[Any], depth: int) -> QoSProfile:
    """The strongest profile that all of these publishers satisfy."""
    profiles = [offer.qos_profile for offer in offers]
    qos = QoSProfile(depth=depth)
    if any(each.reliability == ReliabilityPolicy.BEST_EFFORT for each in profiles):
        qos.reliability = ReliabilityPolicy.BEST_EFFORT
    if all(each.durability == DurabilityPolicy.TRANSIENT_LOCAL for each in profiles):
        qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
    return qos


def unconnected(
    node: BaseNode, topic: str, kinds: Collection[str], setting: str, listens: bool = False
) -> str:
    """Why no other node publishes on a topic, or `listens` to it, with one of these types.

    With no types, any will do.
    """
    ends: Callable[[str], list[Any]] = (
        node.get_subscriptions_info_by_topic if listens else node.get_publishers_info_by_topic
    )

    ours = [node.peer(role) for role in ("controller", "watchdog", "recorder", HELPER)]

    def types(name: str) -> set[str]:
        return {e.topic_type for e in ends(name) if (e.node_name, e.node_namespace) not in ours}

    wanted, found = set(map(full_type, kinds)), types(topic)
    if found & (wanted or found):
        return ""
    verb = "listens to" if listens else "publishes"
    if found:
        return f"what {verb} {topic} uses {min(found)}, not {min(wanted)}; check {setting}'s type"
    stems = set(map(_stem, wanted))
    names = [
        name
        for name, kinds in node.get_topic_names_and_types()
        if (not stems or stems.intersection(map(_stem, kinds))) and types(name)
    ]
    likely = ", ".join(difflib.get_close_matches(topic, names, 5, 0)) or "none of that type"
    return f"nobody {verb} {topic}; check {setting} (likely: {likely})"


def _stem(kind: str) -> str:
    """TwistStamped is as likely as Twist, and CompressedImage as Image."""
    return kind.removesuffix("Stamped").replace("Compressed", "")
