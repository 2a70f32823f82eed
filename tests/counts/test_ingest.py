import bz2
import gzip
import io
import lzma
import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ngramdb
from ngramdb.counts import grouping
from ngramdb.counts.keys import KeyLayout
from ngramdb.counts.shuffle import Partition
from ngramdb.errors import InputError, OptionError
from tests.reference import SAM, continuation_counts, corpora, count_ngrams, random_lines


def stored(store):
    """Every n-gram's count and continuation count."""
    counts, continuations = Counter(), Counter()
    for order in range(1, store.order + 1):
        for *ngram, count, continuation in store.sql(f"FROM ngrams_{order}").fetchall():
            assert tuple(ngram) not in counts
            counts[tuple(ngram)] = count
            continuations[tuple(ngram)] = continuation or 0
    return counts, continuations


def expected(lines, order):
    counts = count_ngrams(lines, order)
    return counts, continuation_counts(counts)


@given(corpora, st.integers(1, 6), st.integers(1, 9))
def test_counts_equal_a_naive_count(make_store, tiny_partitions, lines, order, threads):
    assert stored(make_store(lines, order, threads=threads)) == expected(lines, order)


@pytest.mark.parametrize("order", [2, 3, 16])
def test_frequent_words_are_split_over_partitions(make_store, tiny_partitions, order):
    lines = [" ".join(random_lines(seed, lines=4)) for seed in range(50)]
    store = make_store(lines, order, threads=12)
    (segment,) = store._state.segments
    assert max(map(len, segment.partitions)) >= min(order - 1, 2)
    assert stored(store) == expected(lines, order)


def test_a_context_with_more_rows_than_fit_is_counted_in_parts(
    make_store, tiny_partitions, monkeypatch
):
    monkeypatch.setattr(grouping, "row_bytes", lambda order: 10**12)
    read, sizes = Partition.read, []
    monkeypatch.setattr(Partition, "read", lambda part: sizes.append(part.rows) or read(part))
    lines = ["a b", "b", "a"] * 100
    store = make_store(lines, threads=4)
    assert stored(store) == expected(lines, 3)
    assert max(sizes) < 200
    store.ingest_texts(lines)
    assert store.train(max_vocab=1, smoothing="mle").prob("a", "<s>") == pytest.approx(2 / 3)


@given(st.lists(st.integers(1, 2**31), min_size=1, max_size=16), st.integers(0, 99))
def test_packed_keys_sort_as_their_words_and_unpack(sizes, seed):
    generator = np.random.default_rng(seed)
    columns = np.array([generator.choice([0, n // 2, n - 1], 50) for n in sizes], np.uint32)
    layout = KeyLayout(len(sizes), max(sizes))
    lanes = layout.pack(columns)
    assert np.array_equal(np.lexsort(lanes[::-1]), np.lexsort(columns[::-1]))
    unpacked = np.empty_like(columns)
    layout.unpack(lanes, unpacked)
    assert np.array_equal(unpacked, columns)


def test_a_vocabulary_above_21_bits(make_store):
    size = 2**21 + 1000
    store = make_store((f"{i} {i + 1} {i + 2} {i + 3}" for i in range(0, size, 4)), order=3)
    last = f"{size - 3} {size - 2} {size - 1}"
    assert store.sql("SELECT count(*) FROM vocabulary").fetchall() == [(size + 3,)]
    assert (store.count(last), store.count(f"{size - 3} {size - 2} 0")) == (1, 0)
    model = store.train(smoothing="mle")
    assert model.prob(str(size - 1), f"{size - 3} {size - 2}") == 1
    assert model.score(f"{size - 4} {last}\n" * 20) == pytest.approx(20 * np.log10(4 / size))


def test_long_words_that_share_their_ends_stay_apart(make_store):
    words = [
        f"{'x' * before}{i}{'y' * after}" for i in range(30) for before, after in [(0, 9), (9, 0)]
    ]
    assert stored(make_store(words, 2)) == expected(words, 2)


@pytest.mark.parametrize(
    "text",
    [
        "<s> I am Sam </s>\n<s> Sam I am </s>\n<s> I do not like green eggs and ham </s>",
        "I am Sam </s> <s> Sam I am <s> I do not like green eggs and ham",
        "<s>I am Sam</s><s>Sam I am</s>\n<s> </s>\nI do not like green eggs and ham",
        "\ufeffI am\tSam \r\n\r\n Sam\xa0I\0am\rI do not  like green eggs and ham",
    ],
)
def test_markers_and_spacing_do_not_change_the_counts(make_store, text):
    assert stored(make_store([text])) == expected(SAM, 3)


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".XZ", lzma.compress)],
)
def test_compressed_files(tmp_path, suffix, compress):
    path = tmp_path / f"sam.txt{suffix}"
    path.write_bytes(compress("\n".join(SAM).encode()))
    store = ngramdb.create(tmp_path / "store", 3)
    summary = store.ingest([path])
    assert (summary.sentences, summary.words) == (3, 14)
    assert stored(store) == expected(SAM, 3)


def test_standard_input_and_lower_case(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(SAM).encode())))
    (summary,) = cli("ingest", tmp_path / "store", "-", "--lowercase", "--json").rows
    assert (summary["sentences"], summary["words"]) == (3, 14)
    assert stored(ngramdb.open(tmp_path / "store")) == expected([s.lower() for s in SAM], 5)


def test_the_summary_says_whether_nfc_changed_a_word(tmp_path):
    spaces = ngramdb.create(tmp_path / "spaces")
    assert not spaces.ingest_texts(["caf\xe9"]).nfc_changed
    assert spaces.ingest_texts(["cafe\u0301"]).nfc_changed
    assert spaces.count("caf\xe9") == 2
    verbatim = ngramdb.create(tmp_path / "verbatim", tokenizer="verbatim")
    assert not verbatim.ingest_texts(["caf\xe9 cafe\u0301"]).nfc_changed
    assert verbatim.count("caf\xe9") == 1


def test_an_empty_shard_in_a_folder_is_left_out(tmp_path, caplog):
    (tmp_path / "shards").mkdir()
    (tmp_path / "shards" / "0.txt").write_text("\n")
    (tmp_path / "shards" / "1.txt").write_text("a b")
    assert ngramdb.create(tmp_path / "store").ingest(tmp_path / "shards").words == 2
    assert "0.txt has no words" in caplog.text


@pytest.mark.parametrize(
    ("texts", "error", "message"),
    [
        ("one text", OptionError, "Put it in a list"),
        (["", " <s> </s>"], InputError, "empty"),
        (["a", None], OptionError, "Text 2 must be a str or a list of tokens, not None"),
        (["a", "b \udc80"], InputError, "Text 2 has half"),
    ],
)
def test_bad_texts_are_refused(make_store, texts, error, message):
    store = make_store(SAM)
    with pytest.raises(error, match=message):
        store.ingest_texts(texts)
    assert stored(store) == expected(SAM, 3)


def test_counting_and_training_do_not_import_pandas(tmp_path):
    """Arrow does so at the slightest excuse, such as an order with no repeated n-gram."""
    script = (
        "import sys, ngramdb; store = ngramdb.create(sys.argv[1], 3);"
        "store.ingest_texts(['a b c', 'b d']); store.model(); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "store"], check=True)
