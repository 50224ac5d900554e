"""The controller's weights topic and swap services. Their work is done on a thread of its own."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from planet_ros.control.swap import Swapper
from planet_ros.errors import PlanetError, one_line
from planet_ros.nodes.base import LATCHED, Role, bytes_message
from planet_ros.robot import records

log = logging.getLogger(__name__)


class Swaps:
    def __init__(
        self, node: Role, swapper: Swapper, after_lockstep_swap: Callable[[], None]
    ) -> None:
        self.node, self.swapper = node, swapper
        self.after_lockstep_swap = after_lockstep_swap
        self.worker = node.resources.enter_context(ThreadPoolExecutor(1, "loader"))
        self.waiting: deque[Any] = deque(maxlen=8)  # a flood drops the oldest
        self.rollbacks = node.create_publisher(
            UInt8MultiArray, node.topic(records.ROLLBACK), LATCHED
        )
        node.create_subscription(
            UInt8MultiArray, node.topic(records.WEIGHTS), self._on_weights, LATCHED
        )
        self._serve("pause_swaps", swapper.pause)
        self._serve("resume_swaps", swapper.resume)
        self._serve("rollback", self._roll_back)
        self._tell_learner()

    def _on_weights(self, message: UInt8MultiArray) -> None:
        self.waiting.append(message.data)
        job = self.worker.submit(self._prepare)
        if self.node.config.lockstep:
            job.result()
            self.after_lockstep_swap()

    def _prepare(self) -> None:
        try:
            if self.waiting:
                self.swapper.prepare(self.waiting.popleft().tobytes())
        except Exception as error:  # no message may end control
            self.swapper.refuse(
                PlanetError(f"loading failed ({one_line(error)}); check their source")
            )

    def _roll_back(self) -> str:
        outcome = self.swapper.roll_back()
        self._tell_learner()
        return outcome

    def _tell_learner(self) -> None:
        """It sends the weights themselves, as the learner may be on another host."""
        if self.swapper.current and self.swapper.current.rollbacks:
            self.rollbacks.publish(bytes_message(self.swapper.data))

    def _serve(self, name: str, work: Callable[[], str]) -> None:
        async def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            done = Future()  # awaited, so that frames keep coming meanwhile
            job = self.worker.submit(work)
            job.add_done_callback(lambda _: done.set_result(True))
            await done
            error = job.exception()
            response.success, response.message = not error, str(error or job.result())
            log.info("%s: %s", name, response.message)
            return response

        self.node.create_service(
            Trigger, f"~/{name}", answer, callback_group=ReentrantCallbackGroup()
        )
