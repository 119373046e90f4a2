"""Label Studio's JSON exports, as the table that its CSV export holds: one row an annotation."""

import json
import re
from typing import Any

import pandas as pd

from losswright.errors import InputError
from losswright.phrases import quoted

_ANSWERS = ("choices", "rating", "number", "taxonomy")  # the results that label a whole task


def is_json_list(text: str) -> bool:
    return bool(re.match(r'\s*\[\s*\{\s*"', text))


def read_json(file: str, text: str) -> pd.DataFrame:
    """The full export, whose tasks hold `data` and `annotations`, or JSON-MIN, which is a list of flat records."""
    try:
        tasks = json.loads(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None
    if not isinstance(tasks, list) or not tasks or not all(isinstance(task, dict) for task in tasks):
        raise InputError(
            f"{file} must hold a list of tasks, as Label Studio exports, or a list of flat records."
        )
    try:
        rows = [row for task in tasks for row in (_rows_of(task) if "annotations" in task else [task])]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"{file} has a task that is not laid out as Label Studio's are ({error!r})."
        ) from None
    return pd.DataFrame([{name: _cell(value) for name, value in row.items()} for row in rows])


def _rows_of(task: dict[str, Any]) -> list[dict[str, Any]]:
    item = {**task.get("data", {}), "id": task["id"]}
    rows = []
    for annotation in task["annotations"] or []:
        who = annotation.get("completed_by")
        who = who.get("email") or who.get("id") if isinstance(who, dict) else who
        results = [] if annotation.get("was_cancelled") else annotation.get("result") or []
        answers = {each["from_name"]: each["value"] for each in results if "from_name" in each}
        rows.append(item | {"annotator": who, "annotation_id": annotation.get("id")} | answers)
    return rows or [item | {"annotator": None, "annotation_id": None}]


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value


def unwrapped(labels: pd.Series) -> pd.Series:
    """Labels without the JSON that Label Studio writes around them. Other labels are returned as they are.

    >>> unwrapped(pd.Series(['[{"rating": 4}]', '{"choices": ["cat"]}'])).tolist()
    [4, 'cat']
    """
    if labels.dtype.kind != "O":
        return labels
    first = labels.dropna().head(200)
    if not any(isinstance(cell, str) and cell.startswith(('[{"', '{"')) for cell in first):
        return labels
    answers = {cell: _answer(cell, labels.name) for cell in labels.dropna().unique()}
    return labels.astype(object).map(answers).infer_objects()


def _answer(cell: Any, column: object) -> Any:
    try:
        value = json.loads(cell) if cell.startswith(("[", "{")) else cell
    except (json.JSONDecodeError, AttributeError):
        return cell
    while isinstance(value, list | dict):
        if isinstance(value, list) and len(value) <= 1:
            value = value[0] if value else None
        elif isinstance(value, dict) and (key := next((key for key in _ANSWERS if key in value), None)):
            value = [" / ".join(path) for path in value[key]] if key == "taxonomy" else value[key]
        else:
            raise InputError(
                f"{quoted(column)} holds {quoted(cell)}, which is not one choice, rating or number for the whole item."
            )
    return value
