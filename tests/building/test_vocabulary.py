import shutil
from collections import Counter

import pytest
from pytest import approx

import ngramdb
from ngramdb.errors import InputError
from tests.reference import SAM, Reference, random_lines

LINES = random_lines(3, lines=150, vocabulary=120)
COUNTS = Counter(" ".join(LINES).split())


def assert_trained_on_replaced_text(model, kept):
    replaced = [" ".join(w if w in kept else "<unk>" for w in line.split()) for line in LINES]
    reference = Reference(replaced, model.order)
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
    assert_trained_on_replaced_text(model, {"w1", "w5", "w9"})
    assert "1 listed word(s) never occur" in caplog.text


def test_a_word_list_with_counts_is_refused(make_store, tmp_path):
    (tmp_path / "words.txt").write_text("I\nam 2\n")
    with pytest.raises(InputError, match=r"words\.txt, line 2: 'am 2' is more than one word"):
        make_store(SAM).train(vocab=tmp_path / "words.txt")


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
