"""The parts that the schema is made of."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.fields import FieldInfo

_WORD = r"[A-Za-z_][A-Za-z0-9_]*"
NAME = rf"{_WORD}(/{_WORD})*"
Label = Annotated[str, Field(pattern=rf"^{_WORD}$")]
Topic = Annotated[str, Field(pattern=rf"^/?{NAME}$")]
OptionalTopic = Annotated[str, Field(pattern=rf"^(/?{NAME})?$")]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        defer_build=True,
        coerce_numbers_to_str=True,
    )


def setting(default: Any, description: str, low: Any = None, high: Any = None) -> Any:
    return Field(default, description=description, ge=low, le=high)


def bounds(field: FieldInfo) -> tuple[Any, Any]:
    """The `low` and `high` of a setting."""
    low, high = (
        next((getattr(each, end) for each in field.metadata if hasattr(each, end)), None)
        for end in ("ge", "le")
    )
    return low, high
