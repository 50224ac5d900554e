"""The report's charts, as SVG."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from planet_ros.learning.report_sample import ReportSample

MOST_MARKS = 2000  # beyond this, a chart's marks become one picture and not a shape each
TITLES = {
    "image": "Image loss",
    "reward": "Reward loss",
    "state": "State loss",
    "kl": "KL, nats",
    "far_reward": "Overshooting reward loss",
    "value": "Critic loss",
    "image_error": "Held-out image error",
    "reward_error": "Held-out reward error",
}


def returns(review: ReportSample, noise: Mapping[int, float]) -> bytes:
    figure, (plot,) = _figure(1, 1, height=3)
    episodes = np.arange(1, len(review.returns) + 1)
    levels = np.array([noise.get(int(stamp), np.nan) for stamp in review.ends])
    for label, colour, chosen in (
        ("random", "0.6", levels == np.inf),
        ("with noise", "C1", (levels > 0) & (levels < np.inf)),
        ("no noise", "C0", levels == 0),
        ("recorded elsewhere", "C2", np.isnan(levels)),
    ):
        if chosen.any():
            many = len(episodes) > MOST_MARKS
            points = (episodes[chosen], review.returns[chosen])
            plot.plot(*points, "o", markersize=4, color=colour, label=label, rasterized=many)
    plot.set(xlabel="Episode", ylabel="Return")
    plot.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside upper right", ncols=4, frameon=False)
    return _svg(figure)


def losses(rounds: Sequence[Mapping[str, Any]]) -> bytes:
    names = [name for name in TITLES if any(name in each for each in rounds)]
    figure, plots = _figure(len(names), 4)
    for name, plot in zip(names, plots, strict=True):
        values = np.array([each.get(name, np.nan) for each in rounds], float)
        marker = "." if len(rounds) < 30 else ""
        plot.plot([each["updates"] for each in rounds], values, marker=marker)
        plot.set(title=TITLES[name], xlabel="Updates")
        plot.xaxis.set_major_locator(MaxNLocator(3, integer=True))
        finite = values[np.isfinite(values)]
        if len(finite) and 0 < 30 * finite.min() < finite.max():
            plot.set_yscale("log")
            plot.minorticks_off()
    return _svg(figure)


def timing(milliseconds: Mapping[str, NDArray[np.float64]]) -> bytes:
    figure, plots = _figure(len(milliseconds), 2)
    for (title, values), plot in zip(milliseconds.items(), plots, strict=True):
        plot.stairs(*np.histogram(values, 80), fill=True)
        plot.set(
            title=title, xlabel="ms", ylabel="Ticks", yscale="log", ylim=(0.6, 2 * len(values))
        )
        plot.minorticks_off()
    return _svg(figure)


def rewards(true: NDArray[Any], predicted: NDArray[Any]) -> bytes:
    figure, (plot,) = _figure(1, 1)
    steps = np.arange(1, len(true) + 1)
    plot.plot(steps[1:], true[1:], label="true")
    plot.plot(steps[-len(predicted) :], predicted, label="predicted")
    plot.set(xlabel="Frame", ylabel="Reward")
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return _svg(figure)


def _figure(count: int, columns: int, height: float = 2.3) -> tuple[Figure, list[Any]]:
    rows = -(-count // columns)
    figure = Figure((11, height * rows), layout="constrained")
    plots = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for plot in plots:
        plot.spines[["top", "right"]].set_visible(False)
    return figure, plots


def _svg(figure: Figure) -> bytes:
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
