"""The text that defines a message type in a bag, so that it can be read without its package."""

from functools import cache
from typing import Any

from rosidl_parser import definition as idl

from planet_ros.nodes.graph import message_class

SEPARATOR = "=" * 80  # as rosbag2 joins a type to those that it uses
BASIC_NAMES = {"boolean": "bool", "octet": "byte", "float": "float32", "double": "float64"}


@cache
def definition_of(kind: str) -> bytes:
    """From the type's Python class, as its `.msg` file need not be installed."""
    kinds, texts = [kind], []
    for each in kinds:  # grows as fields name more types
        message = message_class(each)
        fields = zip(message.SLOT_TYPES, message.get_fields_and_field_types(), strict=True)
        heading = "" if each == kind else f"{SEPARATOR}\nMSG: {_short(each)}\n"
        texts.append(heading + "".join(f"{_name(slot, kinds)} {name}\n" for slot, name in fields))
    return "".join(texts).encode()


def _name(slot: Any, kinds: list[str]) -> str:
    """A field's type in `.msg` syntax. A message type that is new is added to `kinds`."""
    if isinstance(slot, idl.Array):
        return f"{_name(slot.value_type, kinds)}[{slot.size}]"
    if isinstance(slot, idl.AbstractSequence):
        return f"{_name(slot.value_type, kinds)}[{_bound(slot)}]"
    if isinstance(slot, idl.AbstractGenericString):
        return ("wstring" if isinstance(slot, idl.AbstractWString) else "string") + _bound(slot)
    if isinstance(slot, idl.BasicType):
        return str(BASIC_NAMES.get(slot.typename, slot.typename))
    if (kind := "/".join(slot.namespaced_name())) not in kinds:
        kinds.append(kind)
    return _short(kind)


def _bound(slot: Any) -> str:
    return f"<={slot.maximum_size}" if slot.has_maximum_size() else ""


def _short(kind: str) -> str:
    return kind.replace("/msg/", "/")
