"""One process's part of a batch that several share."""

from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor


class BatchShard:
    """Its means and random draws are those of the whole batch, so the split changes no result.

    All parts are the same size, and every process must seed its generator alike.
    """

    def __init__(
        self, generator: torch.Generator | None = None, rank: int = 0, ranks: int = 1
    ) -> None:
        self.generator, self.rank, self.ranks = generator, rank, ranks

    @classmethod
    def of_process(cls, generator: torch.Generator) -> "BatchShard":
        """Outside `torchrun`, that is the whole."""
        joined = dist.is_available() and dist.is_initialized()
        return cls(generator, dist.get_rank(), dist.get_world_size()) if joined else cls(generator)

    def whole_size(self, least: int) -> int:
        """The next size that splits evenly."""
        return least + -least % self.ranks

    def cut(self, whole: Tensor, dim: int = 0) -> Tensor:
        return whole.chunk(self.ranks, dim)[self.rank]

    def noise(self, like: Tensor, *shape: int) -> Tensor:
        """Standard normals, `(..., batch, size)`."""
        whole = (*shape[:-2], shape[-2] * self.ranks, shape[-1])
        draws = torch.randn(whole, generator=self.generator, device=like.device)
        return self.cut(draws, -2).to(like.dtype)

    def mean(self, values: Tensor, mask: Tensor, dim: int | None = None) -> Tensor:
        """Averaged over the processes, this is the whole batch's mean where `mask` is 1."""
        (count,) = self.average([mask.sum(dim)])
        return (values * mask).sum(dim) / count.clamp(min=1 / self.ranks)

    def average(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Over the processes, in one exchange."""
        if self.ranks == 1:
            return list(tensors)
        flat = torch.cat([each.flatten().float() for each in tensors])
        dist.all_reduce(flat)
        pieces = flat.div_(self.ranks).split([each.numel() for each in tensors])
        return [piece.view(each.shape) for piece, each in zip(pieces, tensors, strict=True)]

    def join(self, rows: Tensor) -> Tensor:
        """The whole of `(time, batch, ...)`."""
        if self.ranks == 1:
            return rows
        parts = [rows.new_empty(rows.shape) for _ in range(self.ranks)]
        dist.all_gather(parts, rows.contiguous())
        return torch.cat(parts, 1)


WHOLE = BatchShard()  # for a batch that is not shared
