"""A short-lived node through which a person asks after the nodes, and commands the controller."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import GetState
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from planet_ros.config.interfaces import DIAGNOSTICS, NODES
from planet_ros.errors import PlanetError
from planet_ros.middleware import see_whole_graph

PATIENCE_SECONDS = 5.0  # DDS announces a node every 3 s
ANSWER_SECONDS = 30.0
LISTEN_SECONDS = 1.3  # each node reports once a second
LEVELS = ("ok", "warning", "error", "stale")


class Remote:
    def __init__(self, node: Any) -> None:
        self.node, self.executor = node, SingleThreadedExecutor(context=node.context)
        self.executor.add_node(node)

    def _wait(self, condition: Callable[[], object], seconds: float) -> bool:
        end = time.monotonic() + seconds
        while not condition() and time.monotonic() < end:
            self.executor.spin_once(timeout_sec=0.01)
        return bool(condition())

    def _found(self) -> list[tuple[str, str]]:
        nodes = self.node.get_node_names_and_namespaces()
        return [(name, space.rstrip("/")) for name, space in nodes if name in NODES]

    def call(self, namespace: str, service: str) -> str:
        """Call one of the controller's services, and return its answer."""
        name = f"{namespace}/controller"
        greeting = self.node.create_client(GetState, f"{name}/get_state")
        client = self.node.create_client(Trigger, service.replace("~", name))
        # DDS can lose a new client's first requests, and a rollback must not be sent twice.
        asked: list[Any] = []

        def greeted() -> bool:
            if greeting.service_is_ready() and client.service_is_ready():
                asked.append(greeting.call_async(GetState.Request()))
            return self._wait(lambda: any(each.done() for each in asked), 0.05)

        if not self._wait(greeted, PATIENCE_SECONDS):
            spaces = sorted(space or "/" for node, space in self._found() if node == "controller")
            fix = f"give --namespace {' or '.join(spaces)}"
            if not spaces or (namespace or "/") in spaces:
                fix = "check that it runs, and ROS_DOMAIN_ID"
            raise PlanetError(f"{name} does not answer; {fix}")
        answer = client.call_async(Trigger.Request())
        if not self._wait(answer.done, ANSWER_SECONDS):
            raise PlanetError(f"{name} took the request and did not answer; see `planet status`")
        if not answer.result().success:
            raise PlanetError(answer.result().message)
        return str(answer.result().message)

    def statuses(self, namespace: str | None) -> dict[str, dict[str, Any]]:
        """Each node's newest diagnostics by its name, in one namespace or in all."""
        heard: dict[str, dict[str, Any]] = {}
        topics: set[str] = set()

        def keep(message: DiagnosticArray) -> None:
            for status in message.status:
                space, _, name = status.name.rpartition("/")
                if status.name[:1] == "/" and name in NODES and namespace in (None, space):
                    heard[status.name] = {
                        "level": LEVELS[min(status.level[0], 3)],
                        "message": status.message,
                        "figures": {each.key: each.value for each in status.values},
                    }

        def listening() -> bool:
            # A simulation keeps its diagnostics in its own namespace.
            for topic in {
                DIAGNOSTICS,
                *(space + DIAGNOSTICS for _, space in self._found()),
            } - topics:
                topics.add(topic)
                self.node.create_subscription(DiagnosticArray, topic, keep, 100)
            return bool(heard)

        def silent() -> set[str]:
            """Of the nodes that are in the graph, or were launched with one that has spoken."""
            expected = self._found() + [
                (peer, name.rpartition("/")[0])
                for name, status in heard.items()
                for peer in status["figures"].get("launch", "").split()
            ]
            wanted = {f"{space}/{name}" for name, space in expected if namespace in (None, space)}
            return wanted - heard.keys()

        if not self._wait(listening, PATIENCE_SECONDS):
            raise PlanetError("no node answers; check that they run, --namespace and ROS_DOMAIN_ID")
        self._wait(lambda: not listening(), LISTEN_SECONDS)
        self._wait(lambda: listening() and not silent(), PATIENCE_SECONDS)
        for name in silent():
            heard[name] = {"level": "stale", "message": "it says nothing", "figures": {}}
        return dict(sorted(heard.items()))


@contextmanager
def connect() -> Iterator[Remote]:
    see_whole_graph()
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    try:
        node = rclpy.create_node(
            "_planet_remote", context=context, enable_rosout=False, start_parameter_services=False
        )
        try:
            yield Remote(node)
        finally:
            node.destroy_node()
    finally:
        context.shutdown()
