import io
import sys
from xml.etree import ElementTree

import pytest

from tests.reference import SAM, Reference, random_lines

TRAIN, TEST = random_lines(4, lines=120), random_lines(5, lines=20, vocabulary=50)


@pytest.fixture
def test_file(tmp_path):
    path = tmp_path / "$x^^$ test.txt"  # not valid as mathematics
    path.write_text("\n".join(TEST))
    return path


def perplexity(reference, lines):
    return 10 ** (-sum(map(reference.score, lines)) / sum(len(line.split()) + 1 for line in lines))


def test_every_row_equals_the_reference(make_store, tiny_partitions, test_file):
    rows = make_store(TRAIN).compare(test_file, train_perplexity=True).to_pylist()
    assert len({(row["smoothing"], row["order"]) for row in rows}) == 8 * 3
    for row in rows:
        reference = Reference(TRAIN, row["order"], row["smoothing"])
        assert row["perplexity"] == pytest.approx(perplexity(reference, TEST), rel=1e-5)
        assert row["train_perplexity"] == pytest.approx(perplexity(reference, TRAIN), rel=1e-5)


def test_rows_share_a_vocabulary_and_equal_train_and_perplexity(make_store, test_file, tmp_path):
    store = make_store(TRAIN)
    store.ingest_texts(SAM, source="other")
    (tmp_path / "train.txt").write_text("\n".join(TRAIN))
    options = {"dev": test_file, "max_vocab": 15, "source": "main"}
    methods = ["interpolation", "kneser-ney"]
    table = store.compare(
        test_file, smoothing=methods, order=[2, 1], train_perplexity=True, **options
    )
    assert len(table) == 4 and len(set(table["oov"].to_pylist())) == 1
    for row in table.to_pylist():
        model = store.train("m", order=row.pop("order"), smoothing=row.pop("smoothing"), **options)
        on_training = model.evaluate(tmp_path / "train.txt").perplexity
        assert row.pop("train_perplexity") == pytest.approx(on_training)
        assert row == pytest.approx({name: vars(model.evaluate(test_file))[name] for name in row})


def test_the_store_is_only_read_and_a_pipe_serves_every_row(cli, make_store, monkeypatch):
    store = make_store(SAM, 2)
    before = {path: path.stat().st_mtime_ns for path in [store.path, *store.path.rglob("*")]}
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("\n".join(SAM).encode())))
    rows = cli("compare", store.path, "-", "--smoothing", "mle", "--json").rows
    assert rows[1]["perplexity"] == pytest.approx(729 ** (1 / 17))
    assert {path: path.stat().st_mtime_ns for path in before} == before


def test_the_plot_shows_names_as_text(make_store, test_file, tmp_path):
    make_store(TRAIN).compare(test_file, smoothing="mle", plot=tmp_path / "plot.SVG")
    shown = "".join(ElementTree.parse(tmp_path / "plot.SVG").getroot().itertext())
    assert test_file.name in shown and "mle (infinite)" in shown


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--smoothing", "stupid-backoff"], "no perplexity"),
        (["--smoothing", "interpolation"], "needs weights"),
        (["--smoothing", "katz", "--k", 1], "uses --k"),
        (["--order", 4], "above the store's order"),
        (["--plot", "plot.txt"], ".png"),
        (["--plot", "no/such/plot.png"], "no such folder"),
    ],
)
def test_mistakes(cli, make_store, test_file, options, cause):
    outcome = cli("compare", make_store(SAM).path, test_file, *options)
    assert outcome.status == 1 and cause in outcome.err
