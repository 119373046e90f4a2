import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_union
from torch import nn

import losswright
from losswright import NeuralClassifier, NeuralRegressor, load_model
from losswright.errors import InputError
from losswright.networks import Ends
from losswright.tables import prepare
from losswright.tables.ngrams import words
from losswright.training.linear_models import columns_and_ngrams
from tests import made_up

SCRIPTS = {
    "Latin": ("abcdefghijklmnoprstuvz", " "),
    "Devanagari": ([consonant + vowel for consonant in "कखगघच" for vowel in "ािीु"], " "),
    "Thai": ("กขคงจฉชซญดตถทนบปผพ", ""),
    "Chinese": ([chr(0x4E00 + 7 * number) for number in range(200)], ""),
}


def reviews(count, script="Latin", seed=0):
    """Texts of ten words from a Zipf distribution, and the standardised sum of those words' hidden values."""
    random, (letters, space) = np.random.default_rng(seed), SCRIPTS[script]
    vocabulary = np.array(["".join(random.choice(list(letters), 5)) for _ in range(150)])
    chances = 1 / np.arange(5, 155)
    drawn = random.choice(150, (count, 10), p=chances / chances.sum())
    value = random.normal(size=150)[drawn].sum(1)
    return pd.DataFrame({"text": [space.join(row) for row in vocabulary[drawn]]}), (
        value - value.mean()
    ) / value.std()


def tf_idf(texts, train):
    data = prepare(texts, target=np.arange(len(texts)) % 2)
    return columns_and_ngrams(data.inputs.scaler(data.features, train), data.features)[1]


def test_the_weights_are_scikit_learns_tf_idf():
    texts = pd.DataFrame(
        {"text": [f"good good film number {'abcdef'[n % 6]} seen {n} times" for n in range(30)]}
    )
    blocks = [
        TfidfVectorizer(sublinear_tf=True, **own).fit(texts["text"][:20]).transform(texts["text"])
        for own in (
            {"ngram_range": (1, 2), "token_pattern": r"\S+"},
            {"analyzer": "char_wb", "ngram_range": (4, 4)},
        )
    ]
    found = tf_idf(texts, np.arange(20))
    expected = sum(block @ block.T for block in blocks) / 2
    np.testing.assert_allclose((found @ found.T).toarray(), expected.toarray(), atol=1e-5)


def test_other_rows_shape_neither_the_vocabulary_nor_the_weights():
    texts, changed = reviews(80)[0], reviews(80)[0]
    changed.iloc[50:] = reviews(30, "Thai", seed=1)[0]
    first, second = (tf_idf(own, np.arange(50)) for own in (texts, changed))
    np.testing.assert_array_equal(first[:50].toarray(), second[:50].toarray())
    assert first[50:].nnz > 0 == second[50:].nnz


def test_a_text_is_the_same_however_it_was_typed():
    typed = "CAFE\u0301 is\u00adn\u2019t\u00a0\uff47\uff4f\uff4f\uff44\ud83d!"
    assert words(typed) == words("café isn't good !") == ["café", "isn", "'", "t", "good", "!"]
    assert words("हिंदी भाषा") == ["हिंदी", "भाषा"]


@pytest.mark.parametrize("script", SCRIPTS)
def test_the_defaults_keep_up_with_tf_idf_and_logistic_regression(script):
    texts, value = reviews(2100, script)
    y, peer = (
        value > 0,
        make_union(
            TfidfVectorizer(token_pattern=r"\S+", ngram_range=(1, 2), sublinear_tf=True),
            TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
        ),
    )
    x = peer.fit(texts["text"][:600]).transform(texts["text"])
    best = max(LogisticRegression(C=c).fit(x[:600], y[:600]).score(x[600:], y[600:]) for c in (3, 30))
    assert NeuralClassifier(networks=3).fit(texts[:600], y[:600]).score(texts[600:], y[600:]) > best - 0.02


def test_the_backward_pass_is_that_of_autograd():
    texts, value = reviews(40)
    plan = made_up.plan(
        texts.assign(size=value, title=reviews(40, seed=1)[0]["text"]), value > 0, network="mlp"
    )
    network, data = plan.network(plan.recipes[0]), plan.dataset
    x = torch.from_numpy(data.inputs.scaler(data.features, np.arange(30)).transform(data.features)).view(
        2, 20, -1
    )
    trained, others = network.initial([1, 2], x.__getitem__)
    weights = {name: torch.randn_like(w).requires_grad_() for name, w in trained.items()}
    ends, backward = network.forward(weights | others, x, training=True)
    incoming = [torch.randn_like(end) for end in ends]
    expected = torch.autograd.grad(ends, list(weights.values()), incoming)
    found = {name: torch.empty_like(weight) for name, weight in weights.items()}
    with torch.no_grad():
        backward(Ends(*incoming), found)
    torch.testing.assert_close(tuple(found.values()), expected, atol=1e-3, rtol=1e-4)


def test_text_beside_a_number_is_learnt_saved_and_exported(tmp_path):
    table, value = reviews(600)
    table["size"] = np.random.default_rng(1).normal(size=600)
    y = value + table["size"]
    table.loc[::50, "text"] = None
    model = NeuralRegressor(networks=1).fit(table[:450], y[:450])
    assert model.score(table[450:], y[450:]) > 0.7  # either column alone explains half

    model.save(tmp_path / "model.safetensors")
    new = pd.concat([table[450:455], pd.DataFrame({"text": ["", "never seen 😀", "word " * 9], "size": 0.0})])
    np.testing.assert_array_equal(load_model(tmp_path / "model.safetensors").predict(new), model.predict(new))
    exported = torch.export.export(model.to_torch(), (model.encode(new),)).module()
    np.testing.assert_allclose(exported(model.encode(new)), model.predict(new), atol=1e-5)


def test_a_loaded_model_of_text_alone_can_be_fitted_again(tmp_path):
    texts, value = reviews(40)
    model = NeuralClassifier(networks=1, epochs=2).fit(texts, value > 0)
    model.save(tmp_path / "model.safetensors")
    again = clone(load_model(tmp_path / "model.safetensors")).fit(texts, value > 0)
    np.testing.assert_array_equal(again.predict_proba(texts), model.predict_proba(texts))


@pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])
def test_every_loss_and_reference_learns_from_text(task):
    table, value = reviews(500)
    table["label"] = value if task == "regression" else np.digitize(value, [-0.5, 0.5])
    table["rater"] = np.arange(500) % 3
    summary = losswright.compare(
        table, target="label", task=task, source="rater", folds=1, repeats=1, learning_rates=[0.02], jobs=1
    ).summary
    scores = {
        row.get("loss", row.get("model")): row["mean"] for row in summary["results"] + summary["references"]
    }
    dummy, sign = scores.pop("dummy"), 1 if summary["higher_is_better"] else -1
    assert (summary["features"]["text"], summary["skipped"]) == (["text"], [])
    assert {"linear", "boosted-trees", "lap"} < scores.keys()
    assert [name for name, score in scores.items() if sign * (score - dummy) < 0.15 * dummy] == []
    assert any("--text-encoder" in note for note in summary["notes"])
    exec(summary["snippet"], {})


def test_robustness_adds_noise_to_the_weights_and_not_to_the_positions():
    texts, value = reviews(60)
    study = losswright.compare(
        texts,
        value > 0,
        losses=["ce"],
        robustness=True,
        folds=2,
        repeats=1,
        epochs=1,
        references=False,
        jobs=1,
    )
    varied = set(pd.DataFrame(study.summary["robustness"])["varied"])
    assert "input-noise" in varied and "hidden-units" not in varied


def test_the_texts_or_the_targets_name_show_that_ratings_are_ordered():
    texts, value = reviews(600)
    levels = np.digitize(value, [-1, -0.3, 0.3, 1])
    shuffled = np.array([2, 0, 4, 1, 3])[levels]
    named = {"level": levels, "topic": shuffled, "stars": shuffled}
    tasks = [prepare(texts.assign(**{name: y}), target=name).target.task for name, y in named.items()]
    assert tasks == ["ordinal", "classification", "ordinal"]


def test_a_long_text_is_cut_short_with_a_note():
    texts, value = reviews(100)
    texts.loc[0, "text"] = " ".join(f"word{number}" for number in range(500))
    assert any("Cut short 1 of the 100 texts" in note for note in prepare(texts, target=value).notes)


def test_backbones_and_views_say_that_they_need_an_encoder():
    texts, value = reviews(40)
    with pytest.raises(InputError, match="cannot read the free text"):
        NeuralClassifier(backbone=nn.Identity).fit(texts, value > 0)
    views = [texts.assign(noise=np.sin(np.arange(40))), pd.DataFrame({"value": value})]
    assert "--text-encoder" in " ".join(losswright.correlate(views, epochs=1, folds=2).summary["notes"])
