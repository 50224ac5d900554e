"""Takes weights from their topic in a process of its own, and pipes them to the controller.

rclpy holds the GIL while it takes a message, whatever its size. In the controller's own process, a
large one would stall the ticks before it could be refused.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile

import rclpy
from rclpy.parameter import Parameter
from rclpy.signals import SignalHandlerOptions
from std_msgs.msg import UInt8MultiArray

from planet_ros.nodes.base import LATCHED

NAME = "_weights_receiver"  # which ROS tools hide


class Receiver:
    """`deliver` gets each message's size and, unless that is over `limit`, its bytes."""

    def __init__(self, topic: str, limit: int, deliver: Callable[[int, bytes], None]) -> None:
        self.command = [sys.executable, "-m", __name__, topic, str(limit)]
        self.command += ["--ros-args", "-r", f"__node:={NAME}", "--"]
        self.command += dropwhile(lambda word: word != "--ros-args", sys.argv)
        self.limit, self.deliver = limit, deliver
        self.closing, self.lock = threading.Event(), threading.Lock()
        self.process = self._start()
        self.thread = threading.Thread(target=self._listen, name="receiver")
        self.thread.start()

    def _start(self) -> subprocess.Popen[bytes]:
        # It inherits the mask, so a Ctrl-C cannot catch it while it starts.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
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


def main(topic: str, limit: int) -> None:
    """Runs until its input closes, which also happens if the controller is killed."""
    pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Fast DDS prints to standard output
    os.nice(5)
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node(
        NAME,
        enable_rosout=False,
        start_parameter_services=False,
        parameter_overrides=[Parameter("use_sim_time", value=False)],
    )

    def forward(message: UInt8MultiArray) -> None:
        with suppress(BrokenPipeError):
            pipe.write(len(message.data).to_bytes(8))
            pipe.write(message.data if len(message.data) <= limit else b"")
            pipe.flush()

    node.create_subscription(UInt8MultiArray, topic, forward, LATCHED)
    waiter = threading.Thread(target=sys.stdin.read)
    waiter.start()
    while waiter.is_alive():
        rclpy.spin_once(node, timeout_sec=0.1)
    node.destroy_node()
    rclpy.shutdown()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
