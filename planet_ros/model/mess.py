"""For messy footage: keeps the world model's attention on the robot and its task.

Light, shadows, a shaking camera and things that pass can each change more pixels than the robot.
A model that spends its state on those learns its episodes by heart, and never finds a thin pole.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# The median pixel's deviation over that of all pixels. It is 0 if only the robot moves.
TIDY, MESSY = 0.5, 0.8
MODES = 16
USUAL_SHARE, FLOOR = 0.6, 2.5  # a pixel must change by that many times its usual change to count
LEVELS = 16  # of each channel, in the palette
STRETCHES, LEAST_WEIGHT = 5, 0.1
RUN = 8  # pixels that a product takes at once, as three channels are too few to vectorise


class MessFilter(nn.Module):
    """Background subtraction in three steps. Each is as strong as the footage is messy."""

    frame_modes: Tensor  # (pixels, MODES): the first principal components, such as the light
    frame_damping: Tensor  # (MODES,): the share of each that is taken out
    frame_floor: Tensor  # (pixels,): changes smaller than this are taken out
    frame_palette: Tensor  # (LEVELS ** 3,): the weight of a pixel of each colour
    messiness: Tensor  # 0 to 1

    def __init__(self, frame_shape: tuple[int, ...]) -> None:
        super().__init__()
        self.register_buffer("frame_modes", torch.zeros(math.prod(frame_shape), MODES))
        self.register_buffer("frame_damping", torch.zeros(MODES))
        self.register_buffer("frame_floor", torch.zeros(math.prod(frame_shape)))
        self.register_buffer("frame_palette", torch.ones(LEVELS**3))
        self.register_buffer("messiness", torch.zeros(()))

    @classmethod
    def fit(cls, frames: Tensor, images: Tensor) -> "MessFilter | None":
        """From uint8 frames in the order of recording, and from those less their mean.

        Tidy footage needs none. Values are rounded as the trainer's fast copies will have them.
        """
        rows = images.flatten(1)
        if len(rows) <= 2 * MODES or not (ratio := rows.std(0).median() / rows.std()) > TIDY:
            return None
        mess = cls(images.shape[1:])
        strength = mess.messiness.copy_(((ratio - TIDY) / (MESSY - TIDY)).clamp(max=1))
        _, sizes, modes = torch.svd_lowrank(rows, 2 * MODES, niter=4)
        # Each is brought down to the size of the next one left alone, or to a tenth.
        kept = (sizes[MODES] / sizes[:MODES].clamp(min=1e-6)).clamp(0.1, 1) ** strength
        mess.frame_modes.copy_(modes[:, :MODES].bfloat16())
        mess.frame_damping.copy_((1 - kept).bfloat16())
        usual = mess(frames, images).flatten(1).abs().kthvalue(int(USUAL_SHARE * len(rows)), 0)
        mess.frame_floor.copy_((strength * FLOOR * usual.values).bfloat16())
        weights = _moving_colours(frames, mess(frames, images).any(-1))
        mess.frame_palette.copy_(torch.lerp(mess.frame_palette, weights, strength).bfloat16())
        return mess

    def forward(self, frames: Tensor, images: Tensor) -> Tensor:
        rows, modes = images.flatten(1), self.frame_modes
        rows = torch.addmm(rows, rows @ modes * self.frame_damping, modes.T, alpha=-1)
        rows -= rows.clamp(-self.frame_floor, self.frame_floor)
        weights = self.frame_palette.index_select(0, _colours(frames)).view(-1, RUN)
        spread = torch.eye(RUN, dtype=rows.dtype, device=rows.device).repeat_interleave(3, 1)
        return rows.mul_((weights @ spread).view_as(rows)).view_as(images)


def _colours(frames: Tensor) -> Tensor:
    """Each pixel's place in the palette."""
    places = LEVELS ** torch.arange(3.0, device=frames.device)[:, None]
    levels = (frames >> 4).reshape(-1, 3 * RUN).float()
    return (levels @ torch.kron(torch.eye(RUN, device=frames.device), places)).flatten().int()


def _moving_colours(frames: Tensor, changed: Tensor) -> Tensor:
    """High for a colour that is seldom background, and that shows all through the footage.

    The robot and its task do. A shadow has the background's colours, and passers-by come and go.
    """
    shares = []
    for stretch, moved in zip(frames.chunk(STRETCHES), changed.chunk(STRETCHES), strict=True):
        colours = _colours(stretch)
        counts = [each.bincount(minlength=LEVELS**3) for each in (colours[moved.flatten()], colours)]
        moving, every = F.avg_pool3d(torch.stack(counts).float().view(2, *[LEVELS] * 3), 3, 1, 1)
        shares.append(moving / (every + 0.002 * len(stretch)))  # a rare colour proves little
    share = torch.stack(shares).median(0).values.flatten()
    return (share / share.max().clamp(min=1e-6)).square().clamp(min=LEAST_WEIGHT)
