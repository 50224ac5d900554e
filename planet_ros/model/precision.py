"""Which number format this processor is fast in."""

import torch


def compute_dtype(precision: str) -> torch.dtype:
    """bf16 where the processor multiplies it natively. Elsewhere it is emulated, and slow."""
    native = (
        torch.backends.mkldnn.is_available()
        # False if oneDNN is limited to AVX2, but true for AVX-512 without bf16.
        and torch.ops.mkldnn._is_mkldnn_bf16_supported()
        and any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "bf16"))
    )
    return torch.bfloat16 if native and precision == "auto" else torch.float32
