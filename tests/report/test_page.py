"""What the page says, read back with an HTML parser."""

import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import pytest

from losswright.report.colours import looks
from losswright.report.page import render_page
from tests.report.studies import AWKWARD, EVERY_KIND, awkward, comparison, correlation, without_numbers

pytestmark = pytest.mark.filterwarnings("error")


class Page(HTMLParser):
    """The elements, the text, and each table row's cells."""

    def __init__(self, study):
        super().__init__()
        self.elements, self.texts, self.rows, self._in_row = [], [], [], False
        self.html = render_page(*study)
        self.feed(self.html)
        self.text = "".join(self.texts)
        self.rows = [[" ".join(cell.split()) for cell in row] for row in self.rows]

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
            self._in_row = True
        elif tag in ("td", "th"):
            self.rows[-1].append("")

    def handle_endtag(self, tag):
        self._in_row &= tag != "tr"

    def handle_data(self, data):
        self.texts.append(data)
        if self._in_row and self.rows[-1]:
            self.rows[-1][-1] += data

    def styles(self, kind):
        return [found["style"] for _, found in self.elements if kind in found.get("class", "").split()]


def spelled(*cells):
    """With the page's minus sign."""
    return [re.sub(r"-(?=\d)", "\N{MINUS SIGN}", cell) for cell in cells]


def test_the_page_reads_from_the_answer_down_to_the_evidence():
    summary, _ = study = comparison(sources="abc", robust=True)
    parts = [summary["verdict"], summary["snippet"], "Each loss against ce", "Learning curves"]
    parts += ["What label-smoothing predicts", "disagree", "Robustness", "Sources", "second look"]
    parts += ["Read 1,234 rows.", "name: free text", "64, 32", "torch\xa02.13.0", summary["command"]]
    places = list(map(Page(study).text.index, parts))
    assert places == sorted(places)


def test_the_ranking_gives_each_score_and_difference():
    rows = Page(comparison(sources="abc")).rows[3:]
    best = ["label-smoothing recommended", "73.0% 70.0 to 76.0", "+3.0 +1.5 to +4.5", "", "0.001", "62.5%"]
    assert rows[1] == best
    assert rows[3] == spelled("sse", "71.0% 68.0 to 74.0", "+1.0 -0.5 to +2.5", "", "0.100", "62.5%")
    assert rows[4] == ["ce", "70.0% 67.0 to 73.0", "baseline", "", "", "62.5%"]
    assert rows[5][:3] == spelled("dummy reference", "30.0% 29.0 to 31.0", "-40.0")


@pytest.mark.parametrize(
    ("task", "sides"), [("classification", "← worsebetter →"), ("ordinal", "← betterworse →")]
)
def test_the_bars_lie_where_the_numbers_say(task, sides):
    page = Page(study := comparison(task))
    zeros, points = ([float(each[5:-1]) for each in page.styles(kind)] for kind in ("zero", "point"))
    results = study.summary["results"]
    unit = (points[0] - zeros[0]) / results[0]["diff"]
    assert unit > 0
    assert page.rows[3][3] == sides
    for result, point, span in zip(results, points, page.styles("range"), strict=False):
        left, right = map(float, re.findall(r"[\d.]+", span))
        expected = [zeros[0] + unit * result[key] for key in ("diff", "diff_low", "diff_high")]
        assert [point, left, 100 - right] == pytest.approx(expected, abs=0.3)
    assert points[-1] == (0 if task == "classification" else 100)


def test_true_classes_are_the_rows_of_the_confusion_matrix():
    study = comparison(labels=["cat", "dog"])
    study.details["confusion"]["counts"] = [[5, 2], [0, 12345]]
    rows = Page(study).rows
    assert ["cat", "5", "2"] in rows
    assert ["dog", "", "12k"] in rows


def test_many_classes_get_their_commonest_mistakes():
    study = comparison(labels=[f"k{n}" for n in range(100)])
    study.details["confusion"]["counts"][7][93] = 19
    rows = Page(study).rows
    assert rows[rows.index(["true", "predicted", "rows"]) + 1] == ["k7", "k93", "19"]


def test_robustness_has_a_table_for_each_axis_and_a_plot_where_it_has_levels():
    page = Page(comparison("ordinal", robust=True))
    assert page.rows.count(["sse", "0.700", "0.0125", "20", "0.0800"]) == 5
    assert page.html.count("<svg") == 2 + 2


def test_a_thousand_sources_are_all_listed_from_the_lowest_weight():
    page = Page(EVERY_KIND["large"]())
    listed = [row[0] for row in page.rows if row[0].startswith("crowd worker")]
    assert len(set(listed)) == 1000
    assert listed[0].endswith("999")
    assert len(page.html.encode()) < 500_000


def test_the_page_stays_under_two_megabytes_and_says_what_it_omits():
    names = [f"{n}{'&' * 200}" for n in range(5000)]
    summary, _ = study = comparison(labels=names[:1000], sources=names)
    summary["features"] = {
        "numeric": names,
        "categorical": names,
        "dropped": dict.fromkeys(names, "constant"),
    }
    page = Page(study)
    listed = sum(row[1:2] == ["40"] for row in page.rows)
    assert len(page.html.encode()) < 2_000_000
    assert f"hold {5000 - listed:,} further rows" in page.text


@pytest.mark.parametrize(("table", "history"), [("margins", "temperature"), ("sources", "source_weights")])
def test_a_users_own_diagnostics_are_plain_tables(table, history):
    summary, details = study = comparison()
    summary[table] = [{"group": "x", "mean_margin": 1.5, "kept": True}, {"group": "y", "mean_margin": None}]
    details["diagnostics"], details["histories"] = [table], {history: {"epoch": [1, 2], "heat": [0.5, 0.25]}}
    rows = Page(study).rows
    assert rows[-6:-4] == [["group", "mean margin", "kept"], ["x", "1.50", "yes"]]
    assert rows[-3:] == [["epoch", "heat"], ["1", "0.500"], ["2", "0.250"]]


def test_a_correlation_gives_each_models_total_and_recall():
    page = Page(correlation())
    assert page.rows[1] == ["deep-cca recommended", "2.20 2.00 to 2.40", "", "22.5%", "90.0%"]
    assert page.html.count("<svg") == 3


def test_the_snippet_is_named_after_the_recommended_model():
    study = correlation()
    for model, name in ("linear-cca", "Linear CCA"), ("deep-cca", "Deep CCA"):
        study.summary["recommended"] = model
        assert f"{name} in PyTorch" in Page(study).text


def test_users_text_stays_text():
    page = Page(awkward())
    assert not any(found.get("id") == "mine" for _, found in page.elements)
    assert set(AWKWARD[:7]) <= set(page.texts)
    assert r"bell\x07 and newline \u202e\ud800" in page.texts
    assert not re.search("[\x07\u202e\ud800]", page.html)


def test_a_loss_keeps_its_colour_whatever_its_rank():
    page = Page(study := EVERY_KIND["classification"]())
    dots = re.findall(r'class="dot" style="background:(#\w+)"></span><bdi>([^<]+)', page.html)
    colours = {name: look.colour for name, look in looks(*study).items()}
    assert {(name, colour) for colour, name in dots if name != "dummy"} == set(colours.items())
    assert len(set(colours.values())) == 10
    study.summary["results"].reverse()
    assert colours == {name: look.colour for name, look in looks(*study).items()}


@pytest.mark.parametrize("share", [0.1, 0.5, 1])
@pytest.mark.parametrize("kind", ["regression", "sources", "two-views"])
def test_any_number_may_be_null(kind, share):
    study = without_numbers(EVERY_KIND[kind](), share)
    study.summary["snippet"] = None
    text = Page(study).text
    assert study.summary["verdict"] in text
    assert not re.search(r"\b(None|nan|PyTorch)\b", text)


def test_the_same_results_give_the_same_page_under_any_matplotlib_settings():
    study = comparison("regression")
    plain = Page(study)
    with matplotlib.rc_context({"text.usetex": True, "figure.autolayout": True, "savefig.bbox": "tight"}):
        assert render_page(*study) == plain.html
    ids = [found["id"] for _, found in plain.elements if "id" in found]
    assert len(ids) == len(set(ids)) > 0


def test_rendering_imports_nothing_heavy():
    script = (
        "import json, sys; from losswright.report.page import render_page; "
        "render_page(*json.load(sys.stdin)); print(*sys.modules)"
    )
    study = json.dumps(comparison(sources="abc"))
    done = subprocess.run(
        [sys.executable, "-c", script], input=study, capture_output=True, text=True, check=True
    )
    assert not {"torch", "sklearn", "pandas", "scipy", "matplotlib.pyplot"} & set(done.stdout.split())
