"""The separate rows of ``--test``, encoded as the training rows were."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from losswright.api.files import table_of
from losswright.errors import InputError
from losswright.estimators.model import named_like
from losswright.estimators.setup import network_inputs
from losswright.reading.frames import matching_names
from losswright.reading_options import ReadOptions
from losswright.study.plan import Plan
from losswright.study.summary import TestSet
from losswright.tables import prepare_test, spellings


def read_test(
    plan: Plan, columns: tuple[str, ...], source: str | None, reading: ReadOptions
) -> tuple[TestSet | None, list[str]]:
    """The test rows, if there are any, and notes on them."""
    test: Any = plan.options.test
    if test is None:
        return None, []
    dataset, notes = plan.dataset, list[str]()
    X, labels = test if isinstance(test, tuple | list) and len(test) == 2 else (test, None)
    frame = None if dataset.encoder is None else table_of(X, reading, dataset.encoder)
    if frame is not None and labels is not None:
        frame = named_like(frame, columns)
    if frame is not None and source and any(plan.sample.trusted) and (found := matching_names(frame, source)):
        believed = _is_trusted(plan, frame[found[0]])
        frame, labels = frame[believed], None if labels is None else np.asarray(labels)[believed]
        notes.append(f"Scored only the {believed.sum():,} of {len(believed):,} from trusted sources.")
    features, y, more = prepare_test(frame, dataset, labels)
    if features is None:
        features, shape = network_inputs(X), (len(y), *plan.sample.features.shape[1:])
        if features.shape != shape:
            raise InputError(f"The test X must have shape {shape}, got {features.shape}.")
        features = features.astype(plan.sample.features.dtype)
    values, levels = y, np.array(dataset.target.values)
    if dataset.target.task == "ordinal":
        # A level that training lacked is still a known distance from the prediction, if it is a number.
        as_numbers = replace(dataset, target=replace(dataset.target, task="regression"))
        values = levels[y] if (y >= 0).all() else prepare_test(frame, as_numbers, labels)[1]
        y = np.searchsorted((levels[:-1] + levels[1:]) / 2, values)
    return TestSet(features, y, values), more + notes


def _is_trusted(plan: Plan, sources: pd.Series) -> np.ndarray:
    codes, written = spellings.factorize(sources)
    known = np.append(spellings.locate(written, plan.dataset.source_names), -1)[codes]
    believed = np.array([*plan.sample.trusted, False])[known]
    if not believed.any():
        raise InputError(
            "No test row is from a trusted source. To score them all, remove the test file's source column."
        )
    return believed
