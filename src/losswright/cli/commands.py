"""The commands. Each imports what it needs when it runs."""

import json
import sys
from collections.abc import Callable
from glob import glob
from pathlib import Path
from typing import Annotated, Any

import typer

from losswright.cli.console import TerminalProgress, say
from losswright.cli.flags import with_flags
from losswright.errors import InputError, Interrupted
from losswright.options import TASKS, AuditOptions, CompareOptions, CorrelateOptions
from losswright.reading_options import ReadOptions

app = typer.Typer(
    help="Find wrong labels, and which loss to train with, on your own data.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


@app.command()
@with_flags(AuditOptions, ReadOptions)
def audit(
    file: Annotated[str | None, typer.Argument(help="A table of labels, or a folder of pictures.")] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Use wines that simulated tasters labelled.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the wrong labels and the weak sources, and save mended labels and a model trained on them."""
    if demo == (file is not None):
        raise InputError("Give either a file and its --target column, or --demo.")
    from losswright.api.audit import audit

    _run_study(lambda **given: audit(file, demo=demo, **given), options, as_json)


@app.command()
@with_flags(CompareOptions, ReadOptions)
def compare(
    file: Annotated[
        str | None,
        typer.Argument(
            help="A table (CSV, TSV, text, XLSX, Parquet, JSON Lines, .npz) or a folder of pictures."
        ),
    ] = None,
    demo: Annotated[bool, typer.Option("--demo", help="Use a table that ships with scikit-learn.")] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Rank the losses on a labelled table, and save a report and the winner's model."""
    if demo == (file is not None):
        raise InputError("Give either a file and its --target column, or --demo.")
    from losswright.api.compare import compare

    _run_study(lambda **given: compare(file, demo=demo, **given), options, as_json)


@app.command()
@with_flags(CorrelateOptions, ReadOptions)
def correlate(
    files: Annotated[
        list[str], typer.Argument(help="One table with a --view for each view, or one file a view.")
    ],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find what several views of the same items share, and save their embeddings and the model."""
    from losswright.api.correlate import correlate

    # Windows leaves patterns such as *.npy to the program.
    matches = [[] if Path(name).exists() else sorted(glob(name)) for name in files]  # noqa: PTH207
    files = [file for name, found in zip(files, matches, strict=True) for file in found or [name]]
    _run_study(lambda **given: correlate(*files, **given), options, as_json)


@app.command()
@with_flags(ReadOptions)
def predict(
    model: Annotated[Path, typer.Argument(help="A model.safetensors, or the folder of its study.")],
    file: Annotated[
        Path, typer.Argument(help="A table with the columns that the model learned from, or pictures.")
    ],
    out: Annotated[Path | None, typer.Option(help="A new CSV file. By default, standard output.")] = None,
    device: Annotated[
        str | None, typer.Option(help="Where to encode texts and pictures: cpu, cuda or cuda:N.")
    ] = None,
    **options: Any,
) -> None:
    """Predict each row of a table, in order; or with a model from correlate, embed it."""
    if out is not None and (out.exists() or out.is_symlink()):
        raise InputError(f"{out} exists, and nothing is overwritten. Choose another --out.")
    from losswright.api.predict import predict_file

    for note in predict_file(
        model, file, ReadOptions(**options), out or sys.stdout, device, TerminalProgress()
    ):
        say(note)


@app.command()
def report(folder: Annotated[Path, typer.Argument(help="The folder of a finished study.")]) -> None:
    """Draw a study's report.html again from its saved results."""
    from jinja2 import UndefinedError

    from losswright.files import write_atomically
    from losswright.report.page import render_page
    from losswright.studies.results import read_results

    results = read_results(folder)
    try:
        page = render_page(results.summary, results.details)
    except (LookupError, TypeError, UndefinedError) as error:
        raise InputError(f"The results in {folder} are damaged: {error!r}.") from error
    write_atomically(folder / "report.html", page)
    print(folder / "report.html")


@app.command()
def losses() -> None:
    """List the losses that compare knows."""
    from losswright.recipes import BUILT_IN
    from losswright.report.terminal import print_losses

    print_losses(
        [
            (name, recipe.tasks, recipe.summary)
            for name, recipe in BUILT_IN.items()
            if {*recipe.tasks} & {*TASKS}
        ]
    )


def _run_study(study_of: Callable[..., Any], options: dict[str, Any], as_json: bool) -> None:
    from losswright.report.terminal import print_summary
    from losswright.running.folder import FirstFree

    options["out"] = options["out"] or FirstFree("losswright-results")
    try:
        study = study_of(progress=TerminalProgress(), **options)
    except KeyboardInterrupt as error:
        raise Interrupted("Stopped.") from error
    if as_json:
        print(json.dumps(study.summary, indent=2))
    else:
        print_summary(study.summary, study.details)
    saved = "the results and the model" if study.summary.get("has_model", True) else "the results"
    say(f"Saved {saved} in {study.folder}. Open {study.folder / 'report.html'}.")
