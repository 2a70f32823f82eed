import json
import math
from itertools import product

import pytest

from ngramdb.errors import InputError
from tests.reference import SAM, Reference, random_lines
from tests.stores import write_lines

TRAIN = random_lines(1, lines=150, vocabulary=60)
TRAIN += TRAIN[:40] * 2
DEV = random_lines(2, lines=40, vocabulary=70) + TRAIN[35:45]
TUNABLE = ["add-k", "interpolation", "absolute", "kneser-ney", "modified-kneser-ney"]


@pytest.fixture
def dev(tmp_path):
    path = tmp_path / "dev.txt"
    path.write_text("\n".join(DEV))
    return path


def neighbours(parameters):
    """Valid parameters that differ a little in one value."""
    for factor in (0.93, 1.07):
        if "k" in parameters:
            yield {"k": parameters["k"] * factor}
        for i in range(len(parameters.get("lambdas", ()))):
            yield {"lambdas": [w * factor ** (i == j) for j, w in enumerate(parameters["lambdas"])]}
        for order, row in enumerate(parameters.get("discounts", ())):
            for i in range(len(row)):
                discounts = [list(values) for values in parameters["discounts"]]
                discounts[order][i] = min(max(row[i] * factor, 1e-3), i + 1)
                yield {"discounts": discounts}


def assert_nothing_nearby_is_better(model, train, dev):
    def likelihood(parameters):
        reference = Reference(train, model.order, model.smoothing, **parameters)
        return sum(map(reference.score, dev))

    best = likelihood(model.parameters)
    assert model.score_many(dev).sum() == pytest.approx(best, rel=1e-6)
    nearby = list(map(likelihood, neighbours(model.parameters)))
    assert min(nearby) < best
    assert max(nearby) < best + 1e-3


@pytest.mark.parametrize("order", [1, 2, 4])
@pytest.mark.parametrize("method", TUNABLE)
def test_no_nearby_parameters_are_better_by_the_reference(
    make_store, tiny_partitions, dev, method, order
):
    model = make_store(TRAIN, 4).train("m", order=order, smoothing=method, dev=dev)
    assert_nothing_nearby_is_better(model, TRAIN, DEV)


@pytest.mark.parametrize("method", ["absolute", "modified-kneser-ney"])
def test_the_search_recovers_from_steps_that_go_too_far(make_store, tmp_path, method):
    """A few tokens say little about the curvature."""
    store = make_store(TRAIN)
    for seed, repeated in product(range(3), range(2)):
        lines = random_lines(seed + 3, 1, 70) + TRAIN[seed : seed + repeated]
        model = store.train(smoothing=method, dev=write_lines(tmp_path / "dev.txt", lines))
        assert_nothing_nearby_is_better(model, TRAIN, lines)


@pytest.mark.parametrize(("known", "unknown"), [(10_000, 1), (9, 1), (201, 100)])
def test_add_k_finds_the_value_worked_on_paper(make_store, tmp_path, known, unknown):
    # P(<unk>) = k / (2 + 3k) must equal the share of unknown tokens. </s> is a known one.
    dev = write_lines(tmp_path / "dev.txt", ["a " * (known - 1) + "zebra " * unknown])
    model = make_store(["a"], 1).train(smoothing="add-k", dev=dev)
    assert model.parameters["k"] == pytest.approx(2 * unknown / (known - 2 * unknown), rel=1e-3)


def test_em_finds_the_weights_worked_on_paper(make_store, tmp_path):
    # P(a) = P(</s>) = 1/2 - u/6 and P(<unk>) = u/3, so 9 known tokens and 1 unknown give u = 0.3.
    (tmp_path / "dev.txt").write_text("a a a a a a a a zebra")
    model = make_store(["a"], 1).train(smoothing="interpolation", dev=tmp_path / "dev.txt")
    assert model.parameters["lambdas"] == pytest.approx([0.3, 0.7], abs=1e-4)


@pytest.mark.parametrize("method", TUNABLE)
@pytest.mark.parametrize("lines", [SAM, ["a"]])
def test_tuning_on_the_training_text_leaves_room_for_unknown_words(
    make_store, tmp_path, method, lines
):
    (tmp_path / "dev.txt").write_text("\n".join(lines))
    model = make_store(lines, 5).train(smoothing=method, dev=tmp_path / "dev.txt")
    assert math.isfinite(model.perplexity("I am a zebra"))
    assert model.distribution("I").sum() == pytest.approx(1, abs=1e-5)


def test_a_capped_vocabulary_is_tuned_like_text_with_unknown_words(make_store, dev):
    capped = make_store(TRAIN).train(max_vocab=20, dev=dev)
    replaced = [" ".join(w if w in capped else "<unk>" for w in line.split()) for line in TRAIN]
    expected = make_store(replaced).train(dev=dev)
    assert capped.evaluate(dev).perplexity == pytest.approx(expected.evaluate(dev).perplexity)


@pytest.mark.parametrize(
    "rules",
    [
        {"tokenizer": "verbatim"},
        {"tokenizer": "chars"},
        {"tokenizer": "words", "lowercase": True, "stem": "english"},
        {"split_sentences": True},
    ],
)
def test_the_default_model_is_tuned_again_on_its_copy(make_store, tmp_path, rules):
    files = [tmp_path / name for name in ("a.jsonl", "b.txt", "c.txt")]
    files[0].write_text(json.dumps({"text": "\ufeffw1 w2\rW3. Cafe\u0301s w1"}))
    files[1].write_text("\ufeff" + "\r\n".join(DEV[:20]), newline="")
    files[2].write_text("\n".join(DEV[20:]))
    store = make_store(TRAIN[:100], **rules)
    before = store.train(smoothing="interpolation", dev=files).parameters["lambdas"]
    store.ingest_texts(TRAIN[100:])
    expected = store.train("named", smoothing="interpolation", dev=files).parameters["lambdas"]
    for file in files:
        file.unlink()
    assert store.model().parameters["lambdas"] == pytest.approx(expected, rel=1e-9)
    assert before != pytest.approx(expected)


@pytest.mark.parametrize("name", ["default", "named"])
def test_an_empty_dev_file_is_named(make_store, tmp_path, name):
    (tmp_path / "blank.txt").write_text("<s> </s>\n")
    with pytest.raises(InputError, match=r"blank\.txt is empty"):
        make_store(SAM).train(name, dev=tmp_path / "blank.txt")


def test_tuning_does_no_harm_on_the_novels(novels_store, data):
    dev, test = (data / "novels" / f"{part}.txt.zst" for part in ("dev", "test"))
    table = novels_store.compare(test, smoothing="modified-kneser-ney", order=5, dev=dev)
    assert table["perplexity"][0].as_py() < 127.5077
