"""The controller's I/O process, for the topics that could hold up a tick.

rclpy holds the GIL while it takes a message, whatever its size, so large weights would stall the
ticks before they could be refused. And sending to a viewer that was killed can block.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile
from typing import Any

import rclpy
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import UInt8MultiArray

from planet_ros.config.interfaces import HELPER, WEIGHTS
from planet_ros.control.plan_buffer import SharedPlanBuffer
from planet_ros.nodes.base import LATCHED, BaseNode
from planet_ros.nodes.controller.plan_topics import TYPES, PlanTopics

IDLE_SECONDS, WATCHED_SECONDS = 0.1, 0.02  # from one look at the buffer to the next


class IoProcess:
    """`deliver` gets each weights message's size and, unless that is over `limit`, its bytes."""

    def __init__(
        self,
        node: BaseNode,
        buffer: SharedPlanBuffer,
        limit: int,
        deliver: Callable[[int, bytes], None],
    ) -> None:
        topics = {name: node.resolve_topic_name(node.topic(name)) for name in (WEIGHTS, *TYPES)}
        job = json.dumps([topics, limit, [*buffer.shapes, buffer.file]])
        self.command, self.file = [sys.executable, "-m", __name__, job], buffer.file
        self.command += ["--ros-args", "-r", f"__node:={HELPER}", "--"]
        self.command += dropwhile(lambda word: word != "--ros-args", sys.argv)
        self.limit, self.deliver = limit, deliver
        self.closing, self.lock = threading.Event(), threading.Lock()
        self.process = self._start()
        self.thread = threading.Thread(target=self._listen, name="helper")
        self.thread.start()

    def _start(self) -> subprocess.Popen[bytes]:
        # It inherits the mask, so a Ctrl-C cannot catch it while it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGQUIT])
        try:
            return subprocess.Popen(
                self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pass_fds=[self.file]
            )
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _listen(self) -> None:
        while True:
            with self.process as process:
                assert process.stdout
                while header := process.stdout.read(8):
                    size = int.from_bytes(header)
                    data = process.stdout.read(size) if size <= self.limit else b""
                    if not self.closing.is_set():
                        self.deliver(size, data)
            self.closing.wait(1)
            with self.lock:
                if self.closing.is_set():
                    return
                self.process = self._start()  # it was killed, perhaps for want of memory

    def close(self) -> None:
        with self.lock:
            self.closing.set()
            assert self.process.stdin
            self.process.stdin.close()
        self.thread.join()


def main(topics: dict[str, str], limit: int, buffer: list[Any]) -> None:
    """Runs until its input closes, which also happens if the controller is killed."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Fast DDS prints to standard output
    os.nice(5)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(
        HELPER,
        enable_rosout=False,
        start_parameter_services=False,
        parameter_overrides=[Parameter("use_sim_time", value=False)],
    )

    def forward(message: UInt8MultiArray) -> None:
        with suppress(BrokenPipeError):
            pipe.write(len(message.data).to_bytes(8))
            pipe.write(message.data if len(message.data) <= limit else b"")
            pipe.flush()

    node.create_subscription(UInt8MultiArray, topics[WEIGHTS], forward, LATCHED)
    views = PlanTopics(node, SharedPlanBuffer(*buffer), topics)
    waiter = threading.Thread(target=sys.stdin.read)
    waiter.start()
    while waiter.is_alive():
        rclpy.spin_once(node, timeout_sec=WATCHED_SECONDS if views.poll() else IDLE_SECONDS)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
