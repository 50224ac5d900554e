"""For messy footage: keeps the world model's attention on the robot and its task.

Light, shadows, a shaking camera and things that pass can each change more pixels than the robot.
A model that spends its state on those learns its episodes by heart, and never finds a thin pole.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from planet_ros.model.shard import BatchShard

# The median pixel's deviation over that of all pixels. It is 0 if only the robot moves, and about
# 0.5 for a walker over a tiled floor.
TIDY, MESSY = 0.6, 0.8
STEADY = 0.3  # the correlation of a typical frame's edges with their mean, if the camera is fixed
MODES = 16
USUAL_SHARE, FLOOR = 0.6, 2.5  # a pixel must change by that many times its usual change to count
LEVELS = 16  # of each channel, in the palette
STRETCHES, LEAST_WEIGHT = 5, 0.1
PLAIN_WEIGHT, CHANGE_WEIGHT = 0.4, 1.0  # of the pixel errors, in the messiest footage
DECOYS, GAIN_SPREAD = 3, 0.4  # per chunk; of a frame's brightness, as a logarithm
DECOY_RADII, DECOY_SPEED = (0.03, 0.08), 0.02  # in shorter sides, and those per step
DECOY_LEVELS = (-45, 70)  # that a decoy adds to a channel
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
    def fit(cls, frames: Tensor, images: Tensor, views: int = 1) -> "MessFilter | None":
        """From uint8 frames in the order of recording, and from those less their mean.

        Tidy footage needs none. A camera that moves has no background, and would lose its goal.
        Values are rounded as the trainer's fast copies will have them.
        """
        rows = images.flatten(1)
        if len(rows) <= 2 * MODES or not (ratio := rows.std(0).median() / rows.std()) > TIDY:
            return None
        if steadiness(frames, views) < STEADY:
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

    def disguise(self, images: Tensor, steps: int, level: Tensor, shard: BatchShard) -> Tensor:
        """A batch for the encoder alone, in flickering light and behind drifting boxes.

        It cannot tell those from what is left of the real mess, so it learns to ignore both.
        `level` is one of a pixel's 256, in the images' units.
        """
        (count, height, width, _), device = images.shape, images.device
        draws = shard.noise(self.messiness, count // steps, 8 * DECOYS).view(-1, DECOYS, 8)
        place, radius, colour = torch.special.ndtr(draws[..., :6]).split([2, 1, 3], -1)
        side, time = min(height, width), torch.arange(steps, device=device) - steps / 2
        drift = side * DECOY_SPEED * time[:, None, None, None] * draws[..., 6:]
        radius, profiles = side * _between(DECOY_RADII, radius), []
        for axis, size in enumerate((height, width)):
            centre = size * place[..., axis, None] + drift[..., axis, None]
            profiles.append(
                (radius - (torch.arange(size, device=device) - centre).abs()).clamp(0, 1)
            )
        colour = _between(DECOY_LEVELS, colour) * level * self.messiness
        rows = (profiles[1][..., None] * colour[:, :, None]).flatten(-2).to(images.dtype)
        boxes = profiles[0].to(images.dtype).mT @ rows
        gains = GAIN_SPREAD * self.messiness * shard.noise(self.messiness, steps, count // steps, 1)
        return (
            boxes.add_(images.view_as(boxes))
            .mul_(gains.exp()[..., None].to(images.dtype))
            .view_as(images)
        )

    def pixel_error(self, errors: Tensor, plain: Tensor) -> Tensor:
        """`(time, batch)`, from `(time, batch, pixels)` errors and their plain summed squares.

        An error that changes from frame to frame counts for more, as light changes slowly.
        """
        steps = errors[1:] - errors[:-1]
        change = F.pad((steps * steps).sum(2, dtype=torch.float32), (0, 0, 1, 0))
        return torch.lerp(plain, PLAIN_WEIGHT * plain + CHANGE_WEIGHT * change, self.messiness)


def steadiness(frames: Tensor, views: int) -> float:
    """Of the least steady view. Upright edges tell, as a moving camera may keep its horizon."""
    edges = frames.float().diff(dim=2).view(len(frames), views, -1)
    alike = F.cosine_similarity(edges, edges.mean(0, keepdim=True), -1)
    return float(alike.median(0).values.min())


def _between(ends: tuple[float, float], shares: Tensor) -> Tensor:
    return ends[0] + shares * (ends[1] - ends[0])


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
        counts = [
            each.bincount(minlength=LEVELS**3) for each in (colours[moved.flatten()], colours)
        ]
        moving, every = F.avg_pool3d(torch.stack(counts).float().view(2, *[LEVELS] * 3), 3, 1, 1)
        shares.append(moving / (every + 0.002 * len(stretch)))  # a rare colour proves little
    share = torch.stack(shares).median(0).values.flatten()
    return (share / share.max().clamp(min=1e-6)).square().clamp(min=LEAST_WEIGHT)
