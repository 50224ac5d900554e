"""What this machine is fast at."""

import ctypes
import logging
from functools import cache

import torch

from planet_ros.config import Config

log = logging.getLogger(__name__)

CPU = torch.device("cpu")
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h


def pick_device(choice: str) -> torch.device:
    return torch.device("cuda") if choice == "auto" and _gpu_works() else CPU


@cache
def _gpu_works() -> bool:
    """Torch calls a GPU available even if this build has no kernels for it."""
    if not torch.cuda.is_available():
        return False
    try:
        return bool(torch.ones(1, device="cuda").add(1).item())
    except (RuntimeError, AssertionError) as error:
        log.warning(
            "this build of torch cannot use the GPU (%s), so the CPU is used; see pytorch.org",
            str(error).partition("\n")[0],
        )
        return False


def compute_dtype(precision: str, device: torch.device = CPU) -> torch.dtype:
    """bf16 where the processor multiplies it natively. Elsewhere it is emulated, and slow."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = (
            torch.backends.mkldnn.is_available()
            # False if oneDNN is limited to AVX2, but true for AVX-512 without bf16.
            and torch.ops.mkldnn._is_mkldnn_bf16_supported()
            and any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "bf16"))
        )
    return torch.bfloat16 if native and precision == "auto" else torch.float32


def plans_are_large(config: Config) -> bool:
    """Only a large plan repays more threads, a compiler or a GPU.

    A small one is bound by the cost of each call, and stalls when one of its threads has no core.
    """
    return config.planner.candidates * config.model.belief >= 100_000


def planning_threads(config: Config) -> int:
    return torch.get_num_threads() if plans_are_large(config) else 1


def keep_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the kernel, to fault them in again at once."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
