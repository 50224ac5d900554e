"""All that is known about older formats. No other file has code for them.

A change to a tensor, the optimiser's state, a stored setting or a step record adds its step here.
Format 2 has the tensors, optimiser state and step records of format 1, unchanged. It adds the
tensors of the robust encoder and of the mess filter, which any model may lack.
"""

from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from planet_ros.config.schema import Gate

FORMAT = 2

# Stored settings that format 1 lacks, each at the value that behaves as format 1 did. A file has
# all of its other settings, so it keeps them when a default changes.
FORMAT_1_SETTINGS: dict[str, Any] = {
    "model.frame_size": 64,
    "model.frame_aspect": 1.0,
    "model.whole_picture": False,
    "sim.messy": False,
    "training.muon_kernels": False,
}


def upgrade_model(version: int, settings: dict[str, Any], extra: dict[str, Any]) -> None:
    """Bring what a model or a checkpoint of that format stores up to date, in place."""
    if version < 2:
        settings |= FORMAT_1_SETTINGS
        if "owed" in extra:  # a checkpoint, whose list of bags `upgrade_manifest` takes over
            extra |= {"pending_updates": extra.pop("owed"), "format_1_bags": extra.pop("bags")}
            extra |= {"task": 0, "task_began": 0, "relearn_until": 0}


def upgrade_pointers(folder: Path) -> dict[str, Any]:
    """The model store's pointers for a run folder that has none. Its old files stay in place."""

    def found(*names: str) -> list[str]:
        return [name for name in names if (folder / name).exists()]

    driving, previous, rejected, best = (
        found(f"{name}.safetensors")
        for name in (
            "controller/current",
            "controller/previous",
            "controller/rejected",
            "learner/best",
        )
    )
    return {
        "driving": "".join(driving),
        "drove": previous,
        "best": "".join(best),
        "paused": bool(found("controller/paused")),
        "pinned": driving + previous + rejected + best,
    }


def upgrade_manifest(
    extra: dict[str, Any], tensors: dict[str, NDArray[Any]], steps: int, gate: Gate
) -> dict[str, Any]:
    """The manifest of a checkpoint that has none. The arguments are that checkpoint's.

    Format 1 held episodes out for a while. Those that it held at the end have never been trained
    on, so they stay held. It stored no episode's length, so the mean stands in until it is read.
    """
    bags, count = extra.get("format_1_bags", {}), extra["episodes"]
    if not bags:
        return {}
    held: list[int] = []
    for number in range(gate.hold_every, count + 1, gate.hold_every):
        held.append(number - 1)
        held = held[1:] if len(held) > max(gate.held, gate.held_share * number) else held
    length = max(0, steps - extra["inherited"]) // max(count, 1)
    returns = list(map(float, tensors.get("review/returns", ())))
    returns = returns if len(returns) == count else []  # else some bags were absent
    ordered = sorted(bags.items(), key=lambda item: item[1]["first"])
    ends = [*(entry["first"] for _, entry in ordered[1:]), count]
    return {
        "episodes": [{"marks": [], "steps": length, "held": i in held} for i in range(count)],
        "bags": {
            digest: {
                "path": entry["path"],
                "episodes": list(range(entry["first"], end)),
                "returns": [(-1, total) for total in returns[entry["first"] : end]],
            }
            for (digest, entry), end in zip(ordered, ends, strict=True)
        },
    }
