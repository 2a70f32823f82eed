import gzip

import pytest

import ngramdb
from ngramdb.errors import InputError
from ngramdb.files import source
from tests.arpa import exported, log10_prob, read_arpa
from tests.reference import SAM, random_lines
from tests.stores import write_lines

ARPA = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-1\t<unk>\t0
-99\t<s>\t-0.25
-0.5\t</s>\t0
-0.75\ta\t-0.125
-1.5\t\\b\t0

\\2-grams:
-0.25\t<s> a
-0.5\ta \\b
-2\ta <unk>

\\end\\
"""
VARIANTS = {
    "spaces": lambda text: text.replace("\t", "  "),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "preamble": lambda text: "Data begins at: \\data\\\n\\1-grams:\np wd bo\n" + text,
    "padded counts": lambda text: text.replace("ngram 1=", "ngram  1 =     "),
    "padded lines": lambda text: text.replace("\n", " \t\n "),
    "no blank lines": lambda text: text.replace("\n\n", "\n").rstrip(),
    "no backoffs": lambda text: text.replace("\t0\n", "\n"),
    "last backoffs": lambda text: text.replace("<s> a", "<s> a\t0"),
    "-inf": lambda text: text.replace("-99", "-inf"),
    "-Infinity": lambda text: text.replace("-99", "-Infinity"),
    "exponents": lambda text: text.replace("-2\t", "-.2e+01\t").replace("-0.25", "-25E-2"),
    "many digits": lambda text: text.replace("-0.5", "-0.5" + "0" * 30),
    "<UNK>": lambda text: text.replace("<unk>", "<UNK>"),
}


@pytest.fixture
def imported(empty_store, tmp_path):
    def load(text, **options):
        (tmp_path / "in.arpa").write_bytes(text.encode() if isinstance(text, str) else text)
        return empty_store.import_arpa(tmp_path / "in.arpa", "m", **options)

    return load


@pytest.mark.parametrize("variant", VARIANTS)
def test_accepts_what_tools_write(variant, imported, empty_store, tmp_path):
    assert imported(VARIANTS[variant](ARPA)).score("a \\b c") == -0.25 - 0.5 - 1 - 0.5
    (tmp_path / "clean.arpa").write_text(ARPA)
    assert exported(empty_store, "m", tmp_path) == read_arpa(tmp_path / "clean.arpa")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2=3", "2=4", "line 3: the header promises 4 2-grams, but the file has 3"),
        ("1=5", "1=4", "line 2: the header promises 4 1-grams"),
        ("2=3", "3=3", "line 3: expected `ngram 2=`"),
        ("2=3\n", "2=3\nngram 3=1\n", "line 4: the header promises 1 3-grams, but the file has 0"),
        ("\\2-grams", "\\3-grams", r"line 12: expected \\2-grams:"),
        ("\n\\end\\\n", "", "line 15: the file is cut off"),
        ("-0.5\ta", "nan\ta", "line 14: it should begin with a log10 probability, not 'nan'"),
        ("-0.5\ta", "-0,5\ta", "line 14: it should begin"),
        ("-0.5\ta", "0.5\ta", "line 14: the log10 probability 0.5 is above 0"),
        ("a \\b", "a", "line 14: it has too few words"),
        ("a \\b", "a c", "line 14: 'c' is not among the 1-grams"),
        ("a \\b", "a a a", "line 14: only a log10 backoff weight may follow a 2-gram, not 'a'"),
        ("-0.125", "inf", "line 9: only a log10 backoff"),
        ("a <unk>", "<s> a", "line 15: the n-gram was given before"),
        ("\t\\b\t", "\ta\t", "line 10: the 1-gram was given before"),
        ("\\data\\", "data", "is not a model"),
    ],
)
def test_a_bad_file_names_its_line_and_leaves_no_store(old, new, message, imported, empty_store):
    with pytest.raises(InputError, match=message):
        imported(ARPA.replace(old, new))
    assert not empty_store.path.exists()


def test_lines_are_numbered_across_blocks(imported):
    blank_lines = 2 * source.BLOCK_BYTES
    with pytest.raises(InputError, match=f"line {14 + blank_lines}: 'c'"):
        imported(ARPA.replace("-0.5\ta \\b", "\n" * blank_lines + "-0.5\ta c"))


def test_encoding_and_tokenizer(imported):
    content = ARPA.replace("\\b", "é").encode("cp1252")
    with pytest.raises(InputError, match=r"line 10: .*encoding="):
        imported(content)
    model = imported(content, encoding="cp1252", tokenizer="words", lowercase=True)
    assert model.score("A É") == -0.25 - 0.5 - 0.5


def test_truncated_compressed_file(empty_store, tmp_path):
    (tmp_path / "m.gz").write_bytes(gzip.compress(ARPA.encode())[:-3])
    with pytest.raises(InputError, match="truncated"):
        empty_store.import_arpa(tmp_path / "m.gz", "m")


@pytest.mark.parametrize(
    ("file", "perplexity", "without_oov"),
    [
        ("small/kenlm-o3.arpa.zst", 296.3929, 172.6821),
        ("small/kenlm-o5.arpa.zst", 295.1758, 172.1136),
        ("small/kenlm-o4*.arpa.zst", 296.5295, 173.5688),
        ("arpa/irstlm-witten-bell-o3.arpa.zst", 174.6446, 207.9387),
    ],
)
def test_reference_perplexities(file, perplexity, without_oov, data, cli, tmp_path):
    (made,) = cli("import", tmp_path / "new", data / file, "--model", "m", "--json").rows
    assert made["smoothing"] == "imported"
    result = ngramdb.open(tmp_path / "new").model("m").evaluate(data / "small" / "test.txt")
    assert result.perplexity == pytest.approx(perplexity, rel=1e-6)
    assert result.perplexity_excluding_oov == pytest.approx(without_oov, rel=1e-6)


@pytest.mark.parametrize(("name", "last"), [("test", -30.91681), ("test-nounk", -108.92119)])
def test_kenlms_awkward_files(name, last, data, empty_store):
    model = empty_store.import_arpa(data / "arpa" / f"kenlm-{name}.arpa", "m")
    assert model.score("looking on a little more loin") == pytest.approx(-1.56798, abs=1e-4)
    assert model.score("also would consider higher looking") == pytest.approx(-17.60946, abs=1e-4)
    text = "looking on a little the biarritz not_found more ."
    assert model.score(text) == pytest.approx(last, abs=1e-4)


@pytest.mark.parametrize("order", [1, 2, 4, 16])
def test_round_trip(order, make_store, empty_store, tiny_partitions, tmp_path):
    store = make_store([*random_lines(order), " ".join(SAM * 2)], order)
    first = exported(store, "default", tmp_path)
    model = empty_store.import_arpa(tmp_path / "exported.arpa", "m", threads=8)
    assert exported(empty_store, "m", tmp_path) == first
    assert model.ngrams == store.model().ngrams
    texts = random_lines(0)
    assert (model.score_many(texts) == store.model().score_many(texts)).all()
    assert model.predict("w1 w0", 3) == store.model().predict("w1 w0", 3)
    assert all(word in model for word in " ".join(model.sample(5, seed=1)).split())


def test_absent_contexts_and_suffixes(make_store, imported, empty_store, tiny_partitions, tmp_path):
    full = exported(make_store(random_lines(3), 5), "default", tmp_path)
    given = {n: v for i, (n, v) in enumerate(full.items()) if len(n) in (1, 5) or i % 3 == 0}
    sections = [[n for n in given if len(n) == order] for order in range(1, 6)]
    text = "\\data\\\n" + "".join(f"ngram {len(s[0])}={len(s)}\n" for s in sections)
    for section in sections:
        text += f"\\{len(section[0])}-grams:\n"
        text += "".join(f"{given[n][0]} {' '.join(n)} {given[n][1]}\n" for n in section)
    model = imported(text + "\\end\\")
    written = exported(empty_store, "m", tmp_path)
    parts = {n[start:end] for n in given for end in range(1, len(n) + 1) for start in range(end)}
    assert written.keys() == parts
    contexts = {n[:end] for n in given for end in range(1, len(n) + 1)}
    assert model.ngrams == [sum(len(n) == order for n in contexts) for order in range(1, 6)]
    for ngram in [n for n in full if n != ("<s>",)]:
        expected = log10_prob(given, ngram)
        assert model.log10_prob(ngram[-1], ngram[:-1]) == pytest.approx(expected, abs=1e-5)
    for made in (empty_store.prune("m", "n", 1e-5), empty_store.mix(["m", "m"], "n")):
        for context in list(full)[::20]:
            assert made.distribution(context).sum() == pytest.approx(1, abs=1e-5)


def fable_arpa(make_store, tmp_path, lines):
    """What `lmplz --discount_fallback` makes of the lines."""
    make_store(lines, 2, tokenizer="verbatim").export(tmp_path / "fable.arpa")
    return (tmp_path / "fable.arpa").read_text()


def test_both_spellings_of_unk_are_one_word(make_store, imported, tmp_path):
    text = fable_arpa(
        make_store, tmp_path, ["the X fox runs", "the red X sits", "the old fox sits"]
    )
    model = imported(text.replace("X", "<UNK>"))
    assert model.perplexity("the badger fox runs") == pytest.approx(2.6948, abs=1e-4)


def test_a_plain_word_unk_is_exported_under_another_name(make_store, tmp_path):
    lines = ["the <UNK> fox runs", "the red <UNK> sits", "the old fox sits"]
    model = make_store(lines, 2, tokenizer="verbatim").model()
    for name in ("lm.arpa", "lm.bin"):
        model.export(tmp_path / name)
        peer = pytest.importorskip("kenlm").Model(str(tmp_path / name))
        for text in ("the badger fox runs", "the red fox"):
            assert peer.score(text) == pytest.approx(model.score(text), abs=1e-5)


def test_lowercase_serves_a_model_in_capitals(make_store, imported, tmp_path):
    lines = ["the red fox runs", "the red hen sits", "the old fox sits"]
    text = fable_arpa(make_store, tmp_path, [line.upper() for line in lines])
    evaluation = imported(text, lowercase=True).evaluate(write_lines(tmp_path / "test.txt", lines))
    assert (evaluation.perplexity, evaluation.oov) == (pytest.approx(3.7325, abs=1e-4), 0)


def test_of_words_that_lower_alike_one_is_used(imported):
    model = imported(ARPA.replace("\\b", "A"), lowercase=True)
    assert model.log10_prob("A") == -0.75
    model = imported(
        ARPA.replace("\\b", "AB").replace("\ta", "\tAb").replace(" a", " Ab"), lowercase=True
    )
    assert model.log10_prob("ab") == -0.75


def test_irstlms_intermediate_format_is_refused(imported):
    with pytest.raises(InputError, match="compile-lm"):
        imported("iARPA\n\n" + ARPA)
