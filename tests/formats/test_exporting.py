import numpy as np
import pytest

from ngramdb.errors import OptionError
from ngramdb.formats.arpa.lines import COPY_BYTES, Decimals, format_lines
from tests.arpa import exported, log10_prob, read_arpa
from tests.reference import SAM, Reference, options_for, random_lines


def formatted(values):
    values = np.array(values, np.float32)
    words, letters = np.zeros((len(values), 1), np.uint32), b"a" + bytes(COPY_BYTES)
    numbers, text = Decimals.of(values), np.empty(64 * len(values) + 200, np.uint8)
    spelling = np.arange(2), np.frombuffer(letters, np.uint8)
    _, size = format_lines(words, numbers, numbers, *spelling, text)
    return [line.split("\t")[2] for line in text[:size].tobytes().decode().splitlines()]


def test_numbers_are_short():
    texts = ["0", "-99", "1", "-10", "0.1", "-0.001", "-0.30103", "-0.0000001", "12345.678"]
    assert formatted([*map(float, texts), -np.inf]) == [*texts, "-99"]


def test_numbers_give_each_float32_back():
    generator = np.random.default_rng(1)
    values = generator.choice([-1, 1], 50_000) * 10 ** generator.uniform(-13, 5, 50_000)
    assert (np.array(formatted(values), float).astype("f4") == values.astype("f4")).all()


def test_agrees_with_lmplz(small_store, data, tmp_path):
    ours, theirs = exported(small_store, "default", tmp_path), data / "small" / "kenlm-o5.arpa.zst"
    expected = read_arpa(theirs)
    expected["<s>",] = (-99, expected["<s>",][1])
    assert ours.keys() == expected.keys()
    assert np.abs(np.array([ours[n] for n in expected]) - list(expected.values())).max() < 1e-3


@pytest.mark.parametrize("method", ["interpolation", "witten-bell", "absolute", "katz"])
def test_file_gives_the_methods_probabilities(method, make_store, tiny_partitions, tmp_path):
    lines, options = random_lines(1), options_for(method, 3)
    store = make_store(lines)
    store.train("m", smoothing=method, **options)
    ngrams, reference = exported(store, "m", tmp_path), Reference(lines, 3, method, **options)
    for line in random_lines(2, lines=30):
        *context, word = f"<s> {line}".split()[-3:]
        expected = reference.prob(word, tuple(context))
        assert 10 ** log10_prob(ngrams, (*context, word)) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("method", ["mle", "laplace", "stupid-backoff"])
def test_other_methods_say_why_not(method, make_store, tmp_path):
    store = make_store(SAM)
    store.train("m", smoothing=method)
    with pytest.raises(OptionError, match="cannot express it: it"):
        store.export(tmp_path / "m.arpa", "m")
    with pytest.raises(OptionError, match="cannot be pruned"):
        store.prune("m", "p", 1e-3)
    assert not list(tmp_path.glob("*.arpa*"))


def test_command_renames_unk_and_lists_words(make_store, cli, tmp_path):
    long_word = "é" * 40
    store = make_store([f"a <unk> {long_word}"], order=2)
    arpa, words = tmp_path / "m.arpa.GZ", tmp_path / "words.txt"
    assert cli("export", store.path, arpa, "--unk", "[unknown]", "--words", words).status == 0
    assert sorted(words.read_text().splitlines()) == ["</s>", "<s>", "[unknown]", "a", long_word]
    assert {("a", "[unknown]"), ("[unknown]", long_word)} <= read_arpa(arpa).keys()
    lines = cli("export", store.path, "-").out.splitlines()
    assert lines[:5] == ["\\data\\", "ngram 1=5", "ngram 2=4", "", "\\1-grams:"]
    assert [line.count("\t") for line in lines[5:10]] == [2] * 5
    assert lines[6].startswith("-99\t<s>\t")
    assert lines[-2:] == ["", "\\end\\"]


@pytest.mark.parametrize("unk", ["Sam", "<s>", "two words", ""])
def test_unk_needs_a_free_name(unk, make_store, tmp_path):
    with pytest.raises(OptionError, match="unk="):
        make_store(SAM).export(tmp_path / "m.arpa", unk=unk)


def test_never_overwrites_the_store(make_store, tmp_path):
    store = make_store(SAM)
    for own in (store.path / "catalog.sqlite", store.model().path):
        with pytest.raises(OptionError, match="inside the store"):
            store.export(own)
    with pytest.raises(OptionError, match="same file"):
        store.export(tmp_path / "m", words=tmp_path / "m")


def test_empty_orders_survive_a_round_trip(make_store, tmp_path):
    store = make_store(["a b", "b"], order=8)
    store.export(tmp_path / "a.arpa")
    again = store.import_arpa(tmp_path / "a.arpa", "again")
    assert list(again.ngrams) == [5, 4, 3, 1, 0, 0, 0, 0]
    assert again.score("a b b a") == pytest.approx(store.model().score("a b b a"))
