"""The plots hold the study's numbers, show in a notebook and leave matplotlib as it was."""

import io
from functools import partial
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
import torch
from matplotlib import pyplot
from matplotlib.figure import Figure

from losswright import InputError, LabelDiversityLoss, LAPLoss, LossAdaptedPlasticity, plots
from losswright.report.colours import looks
from tests.report.studies import AWKWARD, comparison, correlation, without_numbers

CLASSES = comparison(sources="abcdefgh", robust=True)
NUMBERS = comparison("regression")


def trained_lap(names=("ann", "bo", "cy")):
    """The last of three sources has its labels the wrong way round."""
    criterion = LAPLoss(torch.nn.CrossEntropyLoss(reduction="none"), history_length=5, warmup_iters=5)
    logits = torch.tensor([[2.0, 0.0], [0.0, 2.0]] * 3, requires_grad=True)
    for _ in range(60):
        criterion(logits, torch.tensor([0, 1, 0, 1, 1, 0]), np.repeat(names, 2))
    return criterion


ARGUMENTS = {
    "canonical_correlations": lambda: [correlation()],
    "first_component": lambda: [correlation()],
    "predicted_against_true": lambda: [NUMBERS],
    "feature_gram": lambda: [torch.eye(3), torch.arange(3)],
    "lap_weights": lambda: [trained_lap()],
    "label_bins": lambda: [LabelDiversityLoss.for_classes([1, 2, 3, 4])],
}


def lines(figure):
    return {line.get_label(): line for line in figure.axes[0].lines}


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def shown_text(figure):
    """The text that a notebook shows."""
    return [element.text for element in ElementTree.fromstring(figure._repr_svg_()).findall(".//{*}text")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", plots.__all__)
def test_every_plot_shows_itself_and_leaves_matplotlib_alone(name):
    arguments = ARGUMENTS.get(name, lambda: [CLASSES])()
    with matplotlib.rc_context({"font.size": 31}):
        settings, open_figures = dict(matplotlib.rcParams), pyplot.get_fignums()
        figure = getattr(plots, name)(*arguments)
        assert isinstance(figure, Figure)
        assert figure.axes[0].get_ylabel() in shown_text(figure)
        assert (dict(matplotlib.rcParams), pyplot.get_fignums()) == (settings, open_figures)
    drawn = figure.get_tightbbox()
    assert figure.bbox_inches.padded(0.02).contains(*drawn.min)
    assert figure.bbox_inches.padded(0.02).contains(*drawn.max)


def test_differences_are_in_points_with_their_intervals():
    figure = plots.differences(CLASSES)
    assert names(figure.axes[0].yaxis) == ["label-smoothing", "ce-wd", "sse", "ce", "(dummy)"]
    assert lines(figure)["sse"].get_xydata() == pytest.approx(np.array([[-0.5, 2], [2.5, 2]]))


def test_curves_hold_the_scores_in_each_losses_colour():
    curves, noise = lines(plots.learning_curves(CLASSES)), lines(plots.robustness(CLASSES, "label-noise"))
    for loss, look in looks(*CLASSES).items():
        assert curves[loss].get_ydata().tolist() == CLASSES.details["curves"][loss]
        assert curves[loss].get_xdata()[0] == 1
        assert curves[loss].get_color() == noise[loss].get_color() == look.colour
    assert noise["sse"].get_xdata().tolist() == [0.1, 0.2, 0.3, 0.4]
    assert noise["sse"].get_ydata() == pytest.approx([0.65, 0.6, 0.55, 0.5])


def test_one_wild_loss_does_not_flatten_the_others():
    summary, details = study = comparison("regression")
    details["curves"]["sse"] = [1e30] * 20
    summary["results"][2].update(diff=1e30, diff_low=1e29, diff_high=1e31)
    low, high = plots.learning_curves(study).axes[0].get_ylim()
    assert low < details["curves"]["ce"][-1] < high < 2
    assert plots.differences(study).axes[0].get_xlim()[1] < 1


def test_true_values_run_across_and_true_classes_down():
    dots = plots.predicted_against_true(NUMBERS).axes[0].lines[0]
    assert dots.get_xdata().tolist() == NUMBERS.details["scatter"]["true"]
    study = comparison(labels="ab")
    study.details["confusion"]["counts"] = [[30, 10], [0, 2]]
    axes = plots.confusion(study).axes[0]
    shades = np.asarray(axes.images[0].get_array())
    assert shades / shades.max() == pytest.approx(np.array([[0.75, 0.25], [0, 1]]))
    assert {text.get_text(): text.get_position() for text in axes.texts}["10"] == (1, 0)


def test_the_lowest_sources_are_named():
    drawn = lines(plots.source_weights(CLASSES))
    assert set(drawn) == {*"defgh", "others"}
    assert drawn["h"].get_ydata()[-1] == CLASSES.summary["sources"][-1]["weight"]


@pytest.mark.parametrize("plot", [plots.differences, plots.confusion, plots.disagreement])
def test_plots_that_the_page_sets_as_tables_bear_nulls_too(plot):
    for share in (0.3, 1):
        figure = plot(without_numbers(CLASSES, share))
        assert len(shown_text(figure)) > 5
        assert "nan" not in shown_text(figure)


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("name", ["$5 to $10", r"$\frac{1}{$", "_private", "<b>&", "東京都", "مُعلِّق"])
def test_names_stay_text(name):
    study = comparison(losses=["ce", name], labels=[name, "b"], sources=["a", name])
    figures = [plot(study) for plot in (plots.differences, plots.learning_curves, plots.confusion)]
    figures += [plots.source_weights(study), plots.first_component(correlation([name, "b"]))]
    for figure in figures:
        assert name in shown_text(figure)
        # Under the user's settings, broken mathematics would raise here.
        figure.savefig(io.BytesIO(), format="svg")


def test_long_names_and_control_characters_give_valid_svg():
    shown = shown_text(plots.confusion(comparison(labels=AWKWARD)))
    assert max(map(len, shown)) <= 16


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_gram_matrix_is_sorted_by_label(dtype):
    features = torch.tensor([[0.0, 2], [1, 0], [0, 3], [1, 1]], dtype=dtype, requires_grad=True)
    axes = plots.feature_gram(features, torch.tensor([7, 5, 7, 5])).axes[0]
    assert axes.images[0].get_array().tolist() == [[1, 1, 0, 0], [1, 2, 2, 3], [0, 2, 4, 6], [0, 3, 6, 9]]
    assert (names(axes.yaxis), axes.get_yticks().tolist()) == (["5", "7"], [0.5, 2.5])


def test_the_gram_matrix_of_many_rows_is_a_sample():
    axes = plots.feature_gram(torch.ones(100_000, 2, 2), torch.linspace(0, 1, 100_000)).axes[0]
    assert axes.images[0].get_array().shape == (500, 500)
    assert names(axes.yaxis)[::5] == ["0", "1"]


def test_lap_weights_are_the_criterions_lowest_first():
    criterion = trained_lap()
    axes = plots.lap_weights(criterion).axes[0]
    assert names(axes.yaxis) == ["cy", "ann", "bo"]
    assert [bar.get_width() for bar in axes.patches] == [criterion.report()[2]["weight"], 1, 1]


def test_lap_weights_serve_the_published_rule_with_many_sources():
    rule = LossAdaptedPlasticity()
    rule(torch.rand(100, requires_grad=True), torch.arange(100))
    axes = plots.lap_weights(rule).axes[0]
    assert (len(axes.patches), axes.get_ylabel()) == (30, "the lowest 30 of 100 sources")


def test_label_bins_are_cut_at_each_heads_borders():
    criterion = LabelDiversityLoss([[0, 2, 4, 8], [0, 8]])
    for given in (criterion, criterion.bins):
        heads = plots.label_bins(given).axes[0].collections
        borders = [[path.vertices[:, 0].min() for path in head.get_paths()[1:]] for head in heads]
        assert borders == [pytest.approx([1, 3, 6]), pytest.approx([4])]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(plots.differences, CLASSES.summary), "needs a study, got dict"),
        (partial(plots.differences, correlation()), "from compare, got one from correlate"),
        (partial(plots.first_component, CLASSES), "from correlate"),
        (partial(plots.confusion, NUMBERS), "Use predicted_against_true"),
        (partial(plots.predicted_against_true, CLASSES), "Use confusion"),
        (partial(plots.robustness, NUMBERS), "robustness=True"),
        (partial(plots.robustness, CLASSES, "order"), "one of learning-rate, label-noise"),
        (partial(plots.source_weights, NUMBERS), "source column"),
        (partial(plots.feature_gram, torch.ones(3, 2), torch.ones(2)), "one label a row"),
        (partial(plots.feature_gram, torch.ones(3, 2) / 0, torch.ones(3)), "NaN or infinity"),
        (partial(plots.lap_weights, CLASSES), "use source_weights"),
        (partial(plots.lap_weights, LossAdaptedPlasticity()), "no source yet"),
        (partial(plots.label_bins, torch.nn.MSELoss()), "got MSELoss"),
    ],
)
def test_a_mistake_names_its_remedy(call, message):
    with pytest.raises(InputError, match=message):
        call()
