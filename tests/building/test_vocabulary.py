import shutil
from collections import Counter

import pytest
from pytest import approx

import ngramdb
from ngramdb.errors import InputError, OptionError
from ngramdb.smoothing.methods import METHODS
from tests.reference import SAM, Reference, random_lines

LINES = random_lines(3, lines=150, vocabulary=120)
COUNTS = Counter(" ".join(LINES).split())


def assert_trained_on_replaced_text(model, kept):
    replaced = [" ".join(w if w in kept else "<unk>" for w in line.split()) for line in LINES]
    reference = Reference(replaced, model.order)
    reference.words = sorted({*reference.words, *kept})
    assert set(model.vocabulary) == {*kept, "<unk>", "<s>", "</s>"}
    texts = random_lines(4, lines=30, vocabulary=130)
    assert model.score_many(texts) == approx(list(map(reference.score, texts)), rel=1e-5)


@pytest.mark.parametrize("order", [1, 2, 3, 4])
def test_min_count(make_store, tiny_partitions, order):
    model = make_store(LINES, 4, threads=8).train(order=order, min_count=4)
    assert_trained_on_replaced_text(model, {word for word in COUNTS if COUNTS[word] >= 4})


def test_max_vocab_breaks_ties_by_spelling(make_store, tiny_partitions):
    ranked = sorted(COUNTS, key=lambda word: (-COUNTS[word], word))
    assert COUNTS[ranked[69]] == COUNTS[ranked[70]]
    assert_trained_on_replaced_text(make_store(LINES).train(max_vocab=70), set(ranked[:70]))


def test_word_list(make_store, tiny_partitions, tmp_path, caplog):
    (tmp_path / "words.txt").write_bytes(b"\xef\xbb\xbfW1\r\nw5 \r\n\r\n<unk>\r\nw9\r\nabsent")
    model = make_store(LINES, lowercase=True, threads=8).train(vocab=tmp_path / "words.txt")
    assert_trained_on_replaced_text(model, {"w1", "w5", "w9", "absent"})
    assert "of the text becomes <unk>" in caplog.text


FABLE = ["the red fox runs", "the red hen sits", "the old fox sits"]
FABLE_WORDS = ["the", "red", "old", "fox", "hen", "runs", "sits"]


@pytest.fixture
def listed(tmp_path):
    def write(*lines):
        (tmp_path / "words.txt").write_text("\n".join(lines))
        return tmp_path / "words.txt"

    return write


@pytest.mark.parametrize("smoothing", [name for name in METHODS if name != "interpolation"])
def test_listed_words_that_the_text_lacks(make_store, listed, smoothing):
    vocab = listed(*FABLE_WORDS, "badger", "otter")
    model = make_store(FABLE, 2).train(smoothing=smoothing, vocab=vocab)
    reference = Reference(FABLE, 2, smoothing)
    reference.words += ["badger", "otter"]
    assert model.ngrams[0] == 12
    for context in [(), ("the",), ("badger",), ("ferret",)]:
        expected = [reference.prob(word, context) for word in reference.words]
        assert [model.prob(word, context) for word in reference.words] == approx(expected, rel=1e-5)
        if smoothing not in ("mle", "stupid-backoff"):
            assert model.distribution(context).sum() == approx(1, abs=1e-5)
            assert model.prob("otter", context) > 0


def test_pruning_keeps_every_listed_word(make_store, listed):
    model = make_store(FABLE, 2).train(vocab=listed(*FABLE_WORDS, "badger"), prune=[1])
    assert model.ngrams == [11, 3]
    assert model.distribution("the").sum() == approx(1, abs=1e-5)


def test_limits_apply_to_a_list(make_store, listed):
    store, vocab = make_store(FABLE, 2), listed("otter", "the", "hen", "badger")
    assert set(store.train(vocab=vocab, min_count=1).vocabulary[3:]) == {"the", "hen"}
    assert set(store.train(vocab=vocab, max_vocab=3).vocabulary[3:]) == {"the", "hen", "badger"}


def test_tuning_tells_a_listed_word_from_unk(make_store, listed, tmp_path):
    store, dev = make_store(LINES, 2), tmp_path / "dev.txt"
    options = {"smoothing": "add-k", "vocab": listed("w1", "w2", "w3", "badger")}
    dev.write_text("w1 badger w2\n" + "\n".join(LINES[:5]))
    tuned = store.train(dev=dev, **options)
    for factor in (0.9, 1.1):
        near = store.train("near", k=tuned.parameters["k"] * factor, **options)
        assert tuned.evaluate(dev).perplexity < near.evaluate(dev).perplexity


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        (["<eps> 0", "the 1", "fox 2", "#0 3", "<s> 4", "</s> 5"], {"the", "fox"}),
        (["<eps>", "the", "#0"], {"the"}),
        (["the", "#1", "f(2)"], {"the", "#1", "f(2)"}),
        (["the DH AH", "the DH IY", "red\tR EH D", "fox 0.9 F AA K S"], {"the", "red", "fox"}),
        ([";;; a note", "the  DH AH", "the(2)  DH IY", "red  R EH D"], {"the", "red"}),
    ],
)
def test_a_lexicon_or_symbol_table_gives_its_first_column(make_store, listed, lines, words):
    assert set(make_store(FABLE, 2).train(vocab=listed(*lines)).vocabulary[3:]) == words


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["   3 the", "   2 fox"], "line 1: '3 the' begins with a number"),
        (["I", "am 2"], "line 2: 'am 2' is more than one word"),
        (["the fox runs", "a hen sits"] * 3, "line 1: 'the fox runs' is more than one word"),
    ],
)
def test_other_files_are_no_word_lists(make_store, listed, lines, message):
    with pytest.raises(InputError, match=rf"words\.txt, {message}"):
        make_store(SAM).train(vocab=listed(*lines))


def test_a_list_in_another_encoding(make_store, tmp_path):
    (tmp_path / "words.txt").write_bytes(b"the\ncaf\xe9\n")
    model = make_store(FABLE).train(vocab=tmp_path / "words.txt", encoding="cp1252")
    assert model.vocabulary[3:] == ["the", "caf\xe9"]


def test_a_small_text_gains_nothing_under_a_shared_vocabulary(make_store, tmp_path):
    store, test = make_store(LINES, 2), tmp_path / "test.txt"
    store.ingest_texts(FABLE, source="fable")
    test.write_text("\n".join(random_lines(4, lines=30, vocabulary=120)))

    def perplexities(**options):
        models = [store.train(name, source=name, **options) for name in ("main", "fable")]
        return [model.evaluate(test).perplexity for model in models]

    fitting, foreign = perplexities()
    assert foreign < fitting
    fitting, foreign = perplexities(shared_vocab=True)
    assert fitting < foreign
    assert_trained_on_replaced_text(store.model("main"), {*COUNTS, *FABLE_WORDS})
    assert set(store.model("fable").vocabulary) == set(store.model("main").vocabulary)
    with pytest.raises(OptionError, match="keeps every word of the store"):
        store.train(shared_vocab=True, min_count=2)


def test_the_default_model_follows_the_counts_with_its_settings(make_store, tmp_path):
    (tmp_path / "words.txt").write_text("w1\nw5\n")
    store = make_store(LINES[:50])
    store.train(order=2, vocab=tmp_path / "words.txt")
    before = store.train("fixed").score(LINES[60])
    (tmp_path / "words.txt").unlink()
    store.ingest_texts(LINES[50:])
    moved = ngramdb.open(shutil.move(store.path, tmp_path / "moved"))
    assert moved.model().order == 2
    assert_trained_on_replaced_text(moved.model(), {"w1", "w5"})
    assert moved.model("fixed").score(LINES[60]) == before


def test_sources_choose_the_text(make_store):
    store = make_store(SAM)
    store.ingest_texts(LINES[:70], source="first")
    store.ingest_texts(LINES[70:], source="second")
    assert_trained_on_replaced_text(store.train(source=["first", "second"]), set(COUNTS))
    assert store.train(source="second").score(LINES[0]) == approx(
        Reference(LINES[70:], 3).score(LINES[0])
    )


def test_dev_text_is_read_with_the_reading_options(cli, make_store, tmp_path):
    store, dev = make_store(LINES), [*random_lines(5, lines=20), "caf\xe9"]
    (tmp_path / "dev.txt").write_text("\n".join(dev), "utf-8")
    (tmp_path / "dev.csv").write_text("\n".join(["a,b", *(f"x,{s}" for s in dev)]), "cp1252")
    options = ["--smoothing", "add-k", "--field", "b", "--encoding", "cp1252", "--json"]
    (trained,) = cli("train", store.path, "--dev", tmp_path / "dev.csv", *options).rows
    assert (
        trained["k"]
        == store.train("plain", smoothing="add-k", dev=tmp_path / "dev.txt").parameters["k"]
    )
