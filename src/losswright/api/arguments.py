"""Keyword arguments as the options' dataclasses, and back as the call that repeats a study."""

import inspect
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import Field, fields
from difflib import get_close_matches
from typing import Any, TypeVar

import numpy as np

from losswright.errors import InputError
from losswright.options import COMMA_LISTS, INCIDENTAL, check, comma_list, flag, is_list
from losswright.reading.frames import matching_names
from losswright.reading_options import ReadOptions
from losswright.tables.inputs import is_path

Function = TypeVar("Function", bound=Callable[..., Any])


def with_options(*kinds: type) -> Callable[[Function], Function]:
    """Spell out a function's ``**options`` in its signature and docstring."""

    def decorate(function: Function) -> Function:
        signature, specs = inspect.signature(function), [spec for kind in kinds for spec in fields(kind)]
        own = list(signature.parameters.values())[:-1]
        more = [inspect.Parameter(s.name, inspect.Parameter.KEYWORD_ONLY, default=s.default) for s in specs]
        function.__signature__ = signature.replace(parameters=own + more)  # type: ignore[attr-defined]
        listing = "".join(f"        {spec.name}: {spec.metadata['help']}\n" for spec in specs)
        function.__doc__ = (function.__doc__ or "").replace(
            "        **options: as for the command.\n", listing
        )
        return function

    return decorate


def sort_options(given: Mapping[str, Any], *kinds: type) -> list[Any]:
    """One checked object of each kind. A lone value stands for a list of one."""
    specs = {spec.name: spec for kind in kinds for spec in fields(kind)}
    values = {}
    for name, value in given.items():
        if name not in specs:
            nearest = "".join(f" Did you mean {other}?" for other in get_close_matches(name, specs, 1))
            raise InputError(f"There is no option {name}.{nearest}")
        values[name] = _items(specs[name], value) if is_list(specs[name]) else _native(value)
    objects = [kind(**{s.name: values[s.name] for s in fields(kind) if s.name in values}) for kind in kinds]
    for options in objects:
        check(options)
    return objects


def refuse_unused(reading: ReadOptions, tables: Iterable[Any]) -> None:
    """Options for reading a file would be ignored where there is none."""
    given = [spec.name for spec in fields(reading) if getattr(reading, spec.name) != spec.default]
    if given and not any(map(is_path, tables)):
        raise InputError(f"{given[0]} says how to read a file, but none was given. Pass a path, or drop it.")


def repeating(command: str, inputs: Sequence[str] | None, call: Sequence[str], *objects: Any) -> str:
    """The command line for these ``inputs``, if there are such; otherwise the Python ``call``."""
    changed = {}
    for options in objects:
        for spec in fields(options):
            value = getattr(options, spec.name)
            if spec.name not in INCIDENTAL and repr(value) != repr(spec.default):
                changed[spec.name] = os.fspath(value) if is_path(value) else value
    if inputs is None or not all(map(_is_plain, changed.values())):
        keywords = [f"{name}={repr(value) if _is_plain(value) else '...'}" for name, value in changed.items()]
        return f"losswright.{command}({', '.join([*call, *keywords])})"
    words = ["losswright", command, *inputs]
    for name, value in changed.items():
        if isinstance(value, bool):
            words.append(flag(name if value else f"no_{name}"))
        elif name in COMMA_LISTS:
            words += [flag(name), ",".join(map(str, value))]
        else:
            for item in value if isinstance(value, tuple) else [0 if value is None else value]:
                words += [flag(name), str(item)]
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def as_called(X: Any, demo: bool, arguments: Mapping[str, Any]) -> tuple[list[str] | None, list[str]]:
    """The ``inputs`` and the ``call`` for :func:`repeating`. The command has no form for Python's ``arguments``."""
    extras = [f"{name}={name}" for name, value in arguments.items() if value is not None]
    inputs = None if extras else ["--demo"] if demo else [os.fspath(X)] if is_path(X) else None
    return inputs, ["X", *extras]


def one_of(name: str, value: Any, other_name: str, other: Any) -> Any:
    if value is not None and other is not None:
        raise InputError(f"Give {name} or {other_name}, not both.")
    return other if value is None else value


def column_names(names: Sequence[Any], columns: Sequence[str]) -> list[Any]:
    """``a,b`` is two columns, unless it is the name of one."""
    return [
        part
        for name in names
        for part in (
            name.split(",") if isinstance(name, str) and not matching_names(columns, name) else [name]
        )
    ]


def _is_plain(value: Any) -> bool:
    return (
        all(map(_is_plain, value))
        if isinstance(value, tuple)
        else isinstance(value, str | int | float | None)
    )


def _items(spec: Field[Any], value: Any) -> tuple[Any, ...] | None:
    if value is None:
        return None if spec.default is None else ()
    if isinstance(value, str) and spec.name in COMMA_LISTS:
        return comma_list(spec, value)
    several = hasattr(value, "__iter__") and not isinstance(value, str)
    return tuple(map(_native, value if several else [value]))


def _native(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value
