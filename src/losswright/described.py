"""Objects that a model file holds as JSON, and that are found again by their class's name."""

from dataclasses import fields
from typing import Any, ClassVar, Self

from losswright.errors import InputError

_CLASSES: dict[str, type["Described"]] = {}


class Described:
    """A base for frozen dataclasses of plain data. A field that is not compared is not saved either."""

    type_name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        cls.type_name = cls.__name__ if cls.__module__.startswith("losswright.") else f"own {cls.__name__}"
        _CLASSES[cls.type_name] = cls

    def to_dict(self) -> dict[str, Any]:
        saved = [spec.name for spec in fields(self) if spec.compare]  # type: ignore[arg-type]
        return {"type": self.type_name, **{name: _plain(getattr(self, name)) for name in saved}}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        """The object that ``to_dict`` described, whichever subclass it is."""
        if data["type"] not in _CLASSES:
            raise InputError(f"This model needs your {data['type']} class. Import or define it, then load.")
        values = {name: _restored(value) for name, value in data.items() if name != "type"}
        return _CLASSES[data["type"]].from_fields(**values)  # type: ignore[return-value]

    @classmethod
    def from_fields(cls, **values: Any) -> Self:
        return cls(**values)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.to_dict() if hasattr(value, "to_dict") else value


def _restored(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_restored, value))
    return Described.from_dict(value) if isinstance(value, dict) and "type" in value else value
