"""The model file: safetensors, with a checked header. Reading it needs no torch."""

import json
import zlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from planet_ros.config import Config, Settings, build, flatten
from planet_ros.config.settings import is_local
from planet_ros.errors import PlanetError, one_line
from planet_ros.store.migrations import FORMAT, upgrade_model

MAX_BYTES = 512 * 2**20


@dataclass(frozen=True)
class ModelFile:
    """A model, or a learner's checkpoint: a model with more tensors and `extra` entries."""

    config: Config
    tensors: dict[str, NDArray[Any]]
    run: str  # id of the run that trained it
    version: int  # counts the models that the run accepted
    parent: str = ""  # run that this one started from
    steps: int = 0  # of experience behind it, its parents' included
    rollbacks: int = 0  # before it was trained: models from before a rollback stay rejected
    rewarded: bool = True  # False for a world model that has no task
    extra: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        """Names it in a store. The same weights have the same key, whoever sent them."""
        return f"{self.version:06d}-{_crc({}, self.tensors)}"

    def after_rollbacks(self, count: int) -> "ModelFile":
        return replace(self, rollbacks=max(self.rollbacks, count))

    def continues(self, other: "ModelFile") -> bool:
        """Whether both belong to one run, or this one's run began from the other's."""
        return other.run in (self.run, self.parent)

    def related(self, other: "ModelFile") -> bool:
        return self.continues(other) or other.continues(self)

    def succeeds(self, other: "ModelFile") -> bool:
        if self.rollbacks != other.rollbacks:
            return self.continues(other) and self.rollbacks > other.rollbacks
        return self.continues(other) and (self.run != other.run or self.version > other.version)

    def require_task(self) -> None:
        if not self.rewarded:
            raise PlanetError(
                "the model was trained with no reward, so it cannot control; set reward.topic or "
                "reward.function, and train on in the same run folder"
            )

    def to_bytes(self) -> bytes:
        metadata = {
            "format": str(FORMAT),
            "run": self.run,
            "parent": self.parent,
            "version": str(self.version),
            "steps": str(self.steps),
            "rollbacks": str(self.rollbacks),
            "rewarded": str(int(self.rewarded)),
            "config": json.dumps(_portable(flatten(self.config))),
            "extra": json.dumps(self.extra),
        }
        tensors = {name: np.asarray(array, order="C") for name, array in self.tensors.items()}
        return safetensors.numpy.save(tensors, metadata | {"crc32": _crc(metadata, tensors)})

    @classmethod
    def from_bytes(cls, data: bytes) -> "ModelFile":
        """Parse and check. The error's text completes "the model ..."."""
        _check_size(len(data))
        try:
            tensors = safetensors.numpy.load(data)
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise PlanetError(f"is truncated or not safetensors ({one_line(error)})") from None
        # The library reads metadata from files only. It has just checked this header.
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__")
        try:
            if int(metadata["format"]) > FORMAT:
                raise PlanetError(
                    f"has format {metadata['format']}, and this planet_ros reads up to {FORMAT}"
                )
            for name, array in tensors.items():
                if not np.isfinite(array).all():
                    raise PlanetError(f"has NaN or infinite values in {name}")
            if metadata.pop("crc32") != _crc(metadata, tensors):
                raise PlanetError("is corrupt: its checksum does not match")
            settings, extra = json.loads(metadata["config"]), dict(json.loads(metadata["extra"]))
            upgrade_model(int(metadata["format"]), settings, extra)
            return cls(
                _stored_config(settings),
                tensors,
                metadata["run"],
                int(metadata["version"]),
                metadata["parent"],
                int(metadata["steps"]),
                int(metadata["rollbacks"]),
                bool(int(metadata["rewarded"])),
                extra,
            )
        except (KeyError, TypeError, ValueError, AttributeError):
            raise PlanetError("is not a planet_ros model: its metadata is missing") from None

    @classmethod
    def read(cls, path: str | Path) -> "ModelFile":
        path = Path(path).expanduser()
        try:
            _check_size(path.stat().st_size)
            return cls.from_bytes(path.read_bytes())
        except OSError as error:
            raise PlanetError(
                f"cannot read the model {path}: {error.strerror}; give a .safetensors file, or "
                "make one with `planet train`"
            ) from None
        except PlanetError as error:
            raise PlanetError(f"the model {path} {error}; copy or train it again") from None


def _portable(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if not is_local(key)}


def _stored_config(settings: Settings) -> Config:
    try:
        return build(_portable(settings))
    except PlanetError as error:
        raise PlanetError(f"has a config that this planet_ros cannot use ({error})") from None


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise PlanetError(f"is oversized: {size} bytes, and the limit is {MAX_BYTES}")


def _crc(metadata: dict[str, str], tensors: dict[str, NDArray[Any]]) -> str:
    crc = zlib.crc32(json.dumps(metadata, sort_keys=True).encode())
    for name, array in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), crc)
        crc = zlib.crc32(np.asarray(array, order="C").data, crc)
    return f"{crc:08x}"
