"""The command's flags, made from the options' dataclasses."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import Field, fields
from typing import Annotated, Any

import typer

from losswright.errors import InputError
from losswright.options import COMMA_LISTS, comma_list, flag, is_list

Command = Callable[..., None]


def with_flags(*kinds: type) -> Callable[[Command], Command]:
    """Give a command one flag for each field. It gets them in ``**options``, lists as tuples."""
    specs = [spec for kind in kinds for spec in _most_specific_first(kind)]

    def decorate(command: Command) -> Command:
        def parsed(**given: Any) -> None:
            command(**given | {spec.name: _parse(spec, given[spec.name]) for spec in specs})

        own = list(inspect.signature(command).parameters.values())[:-1]
        parsed.__signature__ = inspect.Signature(own + list(map(_parameter, specs)))  # type: ignore[attr-defined]
        parsed.__annotations__ = {p.name: p.annotation for p in inspect.signature(parsed).parameters.values()}
        parsed.__name__, parsed.__doc__ = command.__name__, command.__doc__
        return parsed

    return decorate


def _most_specific_first(kind: type) -> Iterable[Field[Any]]:
    names = [name for base in kind.__mro__ for name in inspect.get_annotations(base)]
    return sorted(fields(kind), key=lambda spec: names.index(spec.name))


def _parameter(spec: Field[Any]) -> inspect.Parameter:
    kind, default, text, metavar = spec.type, spec.default, spec.metadata["help"], None
    if spec.name in COMMA_LISTS:
        kind, default, metavar = str | None, ",".join(map(str, default or ())) or None, "A,B"  # type: ignore[arg-type]
    elif isinstance(default, tuple):
        kind, default, text = list[str] | None, None, f"{text} May be repeated."
    elif spec.metadata.get("once"):
        kind = list[str] | None
    elif choices := spec.metadata.get("choices"):
        metavar = "|".join(choices)
    can_be_denied = default is True or kind == bool | None
    switch = [] if can_be_denied else [flag(spec.name)]
    annotation = Annotated[kind, typer.Option(*switch, help=text, metavar=metavar)]  # type: ignore[valid-type]
    return inspect.Parameter(
        spec.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _parse(spec: Field[Any], value: Any) -> Any:
    if spec.metadata.get("once"):
        if len(set(value or ())) > 1:
            raise InputError(
                f"{flag(spec.name)} was given {len(value)} times, and takes one value. Choose one."
            )
        return value[0] if value else None
    if (value is None and spec.default is None) or not is_list(spec):
        return value
    if spec.name not in COMMA_LISTS or value is None:
        return tuple(value or ())
    return comma_list(spec, value)
