"""CUDA graphs. A plan or an update is thousands of small kernels, which Python launches slowly."""

import gc
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")


class RecordedCall(NamedTuple):
    graph: torch.cuda.CUDAGraph
    inputs: list[Tensor]
    result: Any


class Graphs:
    """Calls functions on the generator's device. On a GPU, each later call is one launch.

    A function must read no tensor's value, and what changes between calls must be a tensor.
    """

    def __init__(self, generator: torch.Generator, enabled: bool = True) -> None:
        self.generator = generator
        self.enabled = enabled and generator.device.type == "cuda"
        self.recordings: dict[Hashable, RecordedCall] = {}

    def call(self, function: Callable[..., Result], *inputs: Tensor, **options: Hashable) -> Result:
        """The result is valid until the function's next call."""
        device = self.generator.device
        if not self.enabled:
            return function(*(each.to(device) for each in inputs), **options)
        # By name, as a bound method would keep its owner's GPU memory until a collection.
        key = (function.__name__, *options.items(), *(each.shape for each in inputs))
        result: Result
        if recording := self.recordings.get(key):
            for target, value in zip(recording.inputs, inputs, strict=True):
                target.copy_(value)
            recording.graph.replay()
            result = recording.result
        else:
            # Tensors made in inference mode could not be refilled outside it.
            with torch.inference_mode(False):
                held = [each.to(device, copy=True) for each in inputs]
                result = _aside(lambda: function(*held, **options))
                self.recordings[key] = self._record(lambda: function(*held, **options), held)
        return result

    def _record(self, work: Callable[[], object], inputs: list[Tensor]) -> RecordedCall:
        """Recording runs nothing."""
        graph = torch.cuda.CUDAGraph()
        graph.register_generator_state(self.generator)
        collecting = gc.isenabled()
        gc.disable()  # freeing an old graph would spoil this one
        try:
            # Another thread may be planning with the model that this one will replace.
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                return RecordedCall(graph, inputs, work())
        finally:
            if collecting:
                gc.enable()


@cache
def _side_stream() -> torch.cuda.Stream:
    """Only one, as cuBLAS keeps a workspace for each stream that it has run on."""
    return torch.cuda.Stream()


def _aside(work: Callable[[], Result]) -> Result:
    """The first call does all lazy set-up, which torch wants on a stream of its own."""
    side = _side_stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        result = work()
    torch.cuda.current_stream().wait_stream(side)
    return result
