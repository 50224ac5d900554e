"""Whether a model has learned anything: three checks on episodes that it never trained on."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from planet_ros.dataset.replay import Replay
from planet_ros.learning.gate import AHEAD, CONTEXT, context_of
from planet_ros.model.shard import WHOLE
from planet_ros.model.world import WorldModel

WINDOWS = 256
MARGIN = 1.05  # a ratio nearer to 1 than this can be chance
EXPLAINED = 0.3  # of the reward's variance


class ReadinessCheck(NamedTuple):
    against_repeating: float  # open-loop frame error, over that of repeating the last frame
    when_shuffled: float  # that error with other windows' actions, over that with the true ones
    reward_explained: float | None  # share of its variance, open loop; None if it has none

    def lines(self) -> list[str]:
        explained = self.reward_explained
        checks = [
            (
                "Beats repeating the last frame",
                self.against_repeating * MARGIN < 1,
                f"{self.against_repeating:.2f} times its error",
                "record more, with more motion in the camera's view",
            ),
            (
                "Gets worse when actions are shuffled",
                self.when_shuffled > MARGIN,
                f"{self.when_shuffled:.2f} times the error",
                "check that these commands drove the robot, and vary them more",
            ),
            (
                "Predicts the reward",
                explained is not None and explained > EXPLAINED,
                "it has none that varies"
                if explained is None
                else f"{explained:.0%} of its variance",
                "give a reward that depends on what the camera sees",
            ),
        ]
        fixes = [fix for _, passed, _, fix in checks if not passed]
        return [
            *(
                f"{name}: {'yes' if passed else 'NO'} ({figure})"
                for name, passed, figure, _ in checks
            ),
            f"Verdict: not ready to drive; {'; '.join(fixes)}."
            if fixes
            else "Verdict: worth a try.",
        ]


@torch.inference_mode()
def check_readiness(model: WorldModel, replay: Replay) -> ReadinessCheck:
    held, _ = replay.sample(replay.dataset.held, WINDOWS, CONTEXT + AHEAD, np.random.default_rng(0))
    context = context_of(held)
    seen, readings = held.frames[:context], held.readings[:context]
    valid, rewarded = held.valid[context:], held.rewarded[context:]

    def error(frames: Tensor) -> float:
        pairs = zip(frames.expand_as(held.frames[context:]), held.frames[context:], strict=True)
        squares = torch.stack([(a.float() - b).square().mean((1, 2, 3)) for a, b in pairs])
        return float(WHOLE.mean(squares, valid)) + 1e-9

    frames, rewards = model.predict(seen, readings, held.actions)
    shuffled = torch.cat([held.actions[:context], held.actions[context:].roll(1, 1)])
    truth = held.rewards[context:].double()
    variance = float(WHOLE.mean((truth - WHOLE.mean(truth, rewarded)).square(), rewarded))
    missed = float(WHOLE.mean((rewards - truth).square(), rewarded))
    return ReadinessCheck(
        error(frames) / error(seen[-1:]),
        error(model.predict(seen, readings, shuffled)[0]) / error(frames),
        1 - missed / variance if variance else None,
    )
