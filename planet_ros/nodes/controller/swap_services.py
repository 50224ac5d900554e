"""The controller's weights topic and swap services. Their work is done on a thread of its own."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger

from planet_ros.config import interfaces
from planet_ros.control.model_loader import ModelLoader, size_limit
from planet_ros.errors import PlanetError, one_line
from planet_ros.nodes.base import LATCHED, BaseNode, bytes_message

log = logging.getLogger(__name__)


class SwapServices:
    def __init__(self, node: BaseNode, loader: ModelLoader, on_ready: Callable[[], None]) -> None:
        self.node, self.loader = node, loader
        self.on_ready = on_ready
        self.worker = node.resources.enter_context(ThreadPoolExecutor(1, "loader"))
        self.rollbacks = node.create_publisher(
            UInt8MultiArray, node.topic(interfaces.ROLLBACK), LATCHED
        )
        self.limit = size_limit(node.config)
        self._serve(interfaces.PAUSE_SWAPS, loader.pause)
        self._serve(interfaces.RESUME_SWAPS, loader.resume)
        self._serve(interfaces.ROLL_BACK, self._roll_back)
        self._tell_learner()
        self.following = self.worker.submit(self._follow_store)
        node.every(0.25, self._poll)

    def on_weights(self, size: int, data: bytes) -> None:
        """It waits for the worker, so in a flood the topic drops all but the newest."""
        self.worker.submit(self._prepare, size, data).result()
        self.on_ready()

    def _prepare(self, size: int, data: bytes) -> None:
        try:
            if size > self.limit:
                self.loader.refuse(
                    f"the model is oversized: {size} bytes, and one for this config has under "
                    f"{self.limit}; check what publishes it"
                )
            else:
                self.loader.prepare(data)
        except Exception as error:  # no message may end control
            self.loader.refuse(f"loading failed ({one_line(error)}); check what publishes them")

    def _poll(self) -> None:
        if self.following.done():
            self.following = self.worker.submit(self._follow_store)

    def _follow_store(self) -> None:
        try:
            if self.loader.follow_store():
                self._tell_learner()
                self.on_ready()
        except (PlanetError, OSError) as error:
            if str(error) not in self.loader.problem:
                self.loader.refuse(str(error))

    def _roll_back(self) -> str:
        outcome = self.loader.roll_back()
        self._tell_learner()
        return outcome

    def _tell_learner(self) -> None:
        """It sends the weights themselves, as the learner may be on another host."""
        if self.loader.current and self.loader.current.rollbacks:
            self.rollbacks.publish(bytes_message(self.loader.data))

    def _serve(self, name: str, work: Callable[[], str]) -> None:
        async def answer(_: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            done = Future()  # awaited, so that frames keep coming meanwhile
            job = self.worker.submit(work)
            job.add_done_callback(lambda _: done.set_result(True))
            await done
            self.on_ready()
            error = job.exception()
            response.success, response.message = not error, str(error or job.result())
            log.info("%s: %s", name.removeprefix("~/"), response.message)
            return response

        self.node.create_service(Trigger, name, answer, callback_group=ReentrantCallbackGroup())
