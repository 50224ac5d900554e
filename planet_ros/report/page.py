"""The page. Every picture is inside it, and it has no script."""

import base64
from typing import Any

import jinja2
import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

from planet_ros.learning.report_sample import CONTEXT, ReportSample
from planet_ros.model.world import WorldModel
from planet_ros.report import charts
from planet_ros.report.animation import encode
from planet_ros.report.run import Run
from planet_ros.robot.records import CommandSource

LISTED = 50  # the newest rows of a table
STRIP_STRIDE = 5  # predicted frames from one column to the next


def page(run: Run) -> str:
    review, timing = run.review, run.ticks.milliseconds
    loader = jinja2.PackageLoader("planet_ros.report", "")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    rewarded = len(review.returns) and run.config.reward.given
    return environment.get_template("page.html").render(
        run=run,
        listed=LISTED,
        returns=rewarded and charts.returns(review, run.ticks.noise),
        losses=run.rounds and charts.losses(run.rounds),
        refused=[each for each in run.rounds if each["refusal"]],
        timing=timing and charts.timing(timing),
        percentiles={name: np.percentile(ms, [0, 50, 99, 100]) for name, ms in timing.items()},
        kinds={kind.name.lower(): run.ticks.kinds[kind] for kind in CommandSource},
        open_loop=_open_loop(run),
    )


@torch.inference_mode()
def predict(model: WorldModel, clip: ReportSample) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    """Frames for the whole clip, reconstructed and then predicted, and the predicted rewards."""
    frames, readings, actions = (
        torch.tensor(each)[:, None] for each in (clip.frames, clip.readings, clip.actions)
    )
    seen = (frames[:CONTEXT], readings[:CONTEXT])
    states, _ = model.infer(model.rssm.initial(1), *seen, actions[:CONTEXT])
    future, rewards = model.predict(*seen, actions)
    return torch.cat([model.picture(states.features), future])[:, 0].numpy(), rewards[:, 0].numpy()


def _open_loop(run: Run) -> dict[str, Any] | None:
    clip = run.review
    if not run.model or len(clip.frames) <= CONTEXT:
        return None
    imagined, rewards = predict(WorldModel.from_arrays(run.config, run.model.tensors), clip)
    count = len(imagined)
    shown = [*range(CONTEXT + 1), *range(CONTEXT + STRIP_STRIDE - 1, count, STRIP_STRIDE)]
    pairs = list(np.concatenate([clip.frames, imagined], 2))
    return {
        "context": CONTEXT,
        "count": count,
        "columns": {i + 1: [_png([each[i]]) for each in (clip.frames, imagined)] for i in shown},
        "animation": _png(pairs, duration=max(1000 / run.config.rate, 40)),
        "rewards": run.model.rewarded and charts.rewards(clip.rewards, rewards),
    }


def _png(frames: list[NDArray[np.uint8]], **options: Any) -> bytes:
    return encode(map(Image.fromarray, frames), "PNG", **options)
