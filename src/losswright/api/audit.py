"""``audit``: which labels and sources are wrong?"""

from dataclasses import replace
from typing import Any

from losswright.api.arguments import (
    as_called,
    column_names,
    one_of,
    refuse_unused,
    repeating,
    sort_options,
    with_options,
)
from losswright.api.labels import as_written, gathered
from losswright.api.study import Study, study_files
from losswright.errors import InputError
from losswright.options import AuditOptions
from losswright.progress import Progress
from losswright.reading.folders import LABEL, is_folder
from losswright.reading_options import ReadOptions
from losswright.running.folder import Folder
from losswright.studies.audit import demo as demonstration
from losswright.studies.audit.conduct import conduct, identity, plan_for
from losswright.studies.audit.evidence import collect
from losswright.studies.audit.summary import summarise
from losswright.tables.inputs import is_path
from losswright.torch_modes import default_modes


@with_options(AuditOptions, ReadOptions)
@default_modes()
def audit(
    X: Any = None,
    y: Any = None,
    *,
    sources: Any = None,
    demo: bool = False,
    progress: Progress | None = None,
    **options: Any,
) -> Study:
    """Find the best label of each item, say which labels and sources are wrong, and train on the corrections.

    Args:
        X: a file's path, a DataFrame or an array, with one row a label or one row an item. None for votes alone.
        y: the labels, or their column's name, or a matrix with one column a rater and gaps where one gave no label.
        sources: who gave each label, or that column's name.
        demo: use scikit-learn's wine table, with labels by simulated tasters.
        progress: told the notes and the share done, while the study runs.
        **options: as for the command.

    ``items`` may be a DataFrame, or each label's item. If ``X`` has one row an item, those are its index or its rows'
    numbers from 0. ``verified`` may be a filled-in review, a mapping from items to labels, or one value a row.

    >>> votes = ["cat", "cat", "dog", "dog", "dog", "dog"]
    >>> found = audit(None, votes, sources=[1, 2, 3, 1, 2, 3], items=["a", "a", "a", "b", "b", "b"])
    >>> found.tables["labels"]["label"].tolist(), found.model
    (['cat', 'dog'], None)
    """
    verified = options.pop("verified", None)
    settings, reading = sort_options(options, AuditOptions, ReadOptions)
    progress = progress or Progress()
    written = replace(settings, verified=as_written(verified))
    command = repeating("audit", *as_called(X, demo, {"y": y, "sources": sources}), written, reading)
    if demo == (X is not None or y is not None):
        raise InputError("Give either a file and its --target column, or --demo.")
    refuse_unused(reading, [X, settings.items])
    if demo:
        X, settings = demonstration.tasted_wines(), replace(settings, **demonstration.ROLES)
    elif is_path(X) and y is None and is_folder(X):
        settings = replace(settings, target=settings.target or LABEL)

    target, source = (
        one_of("y", y, "target", settings.target),
        one_of("sources", sources, "source", settings.source),
    )
    staying = [*settings.keep, *settings.drop, settings.group]
    found, verified = gathered(X, target, source, verified, settings, staying, reading)
    columns = found.items.frame.columns
    settings = replace(
        settings,
        item=None,
        items=None,
        drop=column_names(settings.drop, columns),
        keep=column_names(settings.keep, columns),
    )
    evidence = collect(found, verified if written.verified else None, settings, progress)
    plan = plan_for(evidence, settings)
    files = study_files("labels", "sources", "review", has_model=plan is not None)
    folder = None if settings.out is None else Folder(settings.out, identity(evidence, plan, settings), files)
    if finished := Study.begin(evidence.notes, folder, progress):
        return finished
    findings, model, notes = conduct(evidence, plan, settings, folder, progress)
    results = summarise(evidence, findings, plan.options if plan else settings, notes, command)
    return Study.finish(results, model, evidence.notes, folder, progress)
