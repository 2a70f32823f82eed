import dataclasses
import json
import pickle
import random
import re
import subprocess
import sys
import unicodedata

import pyarrow as pa
import pytest

from ngramdb.errors import MissingExtraError, OptionError
from ngramdb.text import buffers, bulk, rules
from ngramdb.text.tokenizers import NAMES, Tokenizer


def sentences(text):
    """What the counting kernel makes of verbatim form, with the markers left in."""
    lines = (re.findall("[^ \t\0]+", line) for line in re.split("[\r\n]", text))
    return [" ".join(line) for line in lines if line]


@pytest.fixture(scope="module")
def hf(tmp_path_factory):
    """The name of a byte-level tokenizer that knows `the` and `cat`, set up for a network."""
    pytest.importorskip("tokenizers")
    merges = [("t", "h"), ("th", "e"), ("Ġ", "c"), ("a", "t"), ("Ġc", "at")]
    tokens = [*map(chr, range(33, 324)), *map("".join, merges)]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    definition = {
        "version": "1.0",
        "truncation": {"max_length": 2, "strategy": "LongestFirst", "stride": 0},
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges, "dropout": 0.5},
    }
    folder = tmp_path_factory.mktemp("hf")
    (folder / "tokenizer.json").write_text(json.dumps(definition))
    return f"hf:{folder}"


@pytest.mark.parametrize(
    ("name", "options", "text", "expected"),
    [
        ("spaces", {}, "a\xa0b\u3000c\0d\fe\u2028f\rg\x1fh", ["a b c d e f", "g\x1fh"]),
        ("spaces", {}, "\ufeffcafe\u0301\n\ufeffb", ["café", "b"]),
        ("spaces", {}, "<s>I am</s><s><unk> <S>", ["<s> I am </s> <s> <unk> <S>"]),
        ("spaces", {"lowercase": True}, "ÉTÉ ΟΔΟΣ <UNK>", ["été οδος <unk>"]),
        ("spaces", {"stem": "English"}, "<s>cats running</s>", ["<s> cat run </s>"]),
        ("verbatim", {}, "<s>e\u0301\xa0b\tc", ["<s>e\u0301\xa0b c"]),
        ("words", {}, '"Don’t," he said: 3.14!', ['" Don\'t , " he said : 3.14 !']),
        ("words", {}, "<s>(<unk>) < unk ></s>", ["<s> ( <unk> ) < unk > </s>"]),
        ("words", {}, "हिन्दी भाषा। 我喜欢北京。", ["हिन्दी भाषा । 我 喜欢 北京 。"]),
        ("words", {"stem": "english", "lowercase": True}, "Cats, dogs.", ["cat , dog ."]),
        ("chars", {}, " <s> ab \t c<unk> </s>\ne\u0301 ", ["<s> a b ▁ c <unk> </s>", "é"]),
        (
            "spaces",
            {"split_sentences": True, "lowercase": True},
            "Title\n \nMr. Holmes met\r\nDr. Watson. Was it\nlate? No.\n",
            ["title", "mr. holmes met dr. watson.", "was it late?", "no."],
        ),
    ],
)
def test_rules(name, options, text, expected):
    assert sentences(Tokenizer.from_options(name, **options).normalize(text)) == expected


PIECES = [
    *["the", "Cats", "Mr.", "don't", "3.5", ". ", "?", '"', "<", "s>", "<S>", *rules.MARKERS],
    *["<UNK>", "it’s", "I"],
    *[" ", " ", " ", "\t", "\0", "\n", "\n\n", "\r", "\f", "\xa0", "\u2003", "\ufeff", "▁"],
    *["é", "e\u0301", "\u0301", "İ", "Σ", "語", "สวัสดี", "👩\u200d👧"],
]


@pytest.mark.parametrize("name", [*NAMES, "hf"])
@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("stem", [None, "english"])
@pytest.mark.parametrize("split_sentences", [False, True])
def test_the_three_forms_agree(request, monkeypatch, name, lowercase, stem, split_sentences):
    monkeypatch.setattr(bulk, "_SLICE_BYTES", 30)
    monkeypatch.setattr(bulk, "_CACHED_BYTES", 5)
    name = request.getfixturevalue("hf") if name == "hf" else name
    tokenizer = Tokenizer.from_options(name, lowercase, stem, split_sentences)
    rng = random.Random(0)
    for _ in range(40):
        pieces = rng.sample(PIECES, 8)
        texts = ["".join(rng.choices(pieces, k=rng.randrange(12))) for _ in range(4)]
        expected = [sentences(tokenizer.normalize(text)) for text in texts]
        array = tokenizer.normalize_array(pa.array(["<s>é", *texts, None])[1:])
        assert list(map(sentences, array.to_pylist())) == [*expected, []]
        block, _ = tokenizer.normalize_block("".join(f"{text}\n\n" for text in texts).encode())
        assert sentences(block.decode()) == [line for lines in expected for line in lines]
        marked = tokenizer.normalize(" <s> ".join(texts) + " <unk> </s>")
        assert rules.tokens(marked)[-2:] == ["<unk>", "</s>"]


def test_sentence_splitting_keeps_all_text(monkeypatch):
    monkeypatch.setattr(rules, "_SENTENCE_WINDOW", 50)
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices([*PIECES, "。", "(", ")", "!"], k=60))
        assert "".join(rules.split_sentences(text).replace("\0", "").split()) == "".join(
            text.replace("\0", "").split()
        )
    assert sentences(rules.split_sentences("The cat sat down. " * 20)) == ["The cat sat down."] * 20


def test_plain_text_is_not_copied():
    block, array = b"a <unk> b\n", pa.array(["a <unk> b"])
    for tokenizer in (Tokenizer(), Tokenizer("verbatim")):
        assert tokenizer.normalize_block(block)[0] is block
        assert tokenizer.normalize_array(array).buffers()[2].address == array.buffers()[2].address


def test_any_string_array():
    for array in (pa.chunked_array([["a"], [None]]), pa.array(["a", None]).dictionary_encode()):
        assert Tokenizer().normalize_array(array).equals(pa.array(["a", ""], pa.large_string()))
    for name in NAMES:
        assert bytes(buffers.content(Tokenizer(name).normalize_array(pa.nulls(2)))).strip() == b""


def test_only_nfc_is_reported_as_a_change():
    tokenizer = Tokenizer(lowercase=True)
    assert tokenizer.normalize_block("É\u2000a\n".encode()) == ("é a\n".encode(), False)
    assert tokenizer.normalize_block("a\nE\u0301\n".encode()) == ("a\né\n".encode(), True)


def test_queries():
    assert Tokenizer(split_sentences=True).split("<s>Go. Now\n") == ["<s>", "Go.", "Now"]
    assert Tokenizer("chars").split("<s> a b ") == ["<s>", "a", "▁", "b", "▁"]
    assert Tokenizer("chars").split(" ") == ["▁"]
    assert Tokenizer("chars").join(["a", "▁", "b"]) == "a b"
    assert Tokenizer("words", True, "english").fold("E\u0301tats*") == "états*"
    assert Tokenizer("words", True, "english").describe() == "words, lowercase, stem english"


def test_hugging_face(hf):
    tokenizer = Tokenizer.from_options(hf)
    assert tokenizer.split("<s> the cats <unk> cat") == ["<s>", "the", "Ġcat", "s", "<unk>", "Ġcat"]
    assert tokenizer.join(tokenizer.split("the café")) == "the café"
    assert tokenizer.split("the" + " cat" * 30_000) == ["the"] + ["Ġcat"] * 30_000
    stored = Tokenizer(**{**dataclasses.asdict(tokenizer), "name": "hf:moved"})
    for copy in (stored, pickle.loads(pickle.dumps(tokenizer))):
        assert copy.split("the cat") == ["the", "Ġcat"]


def test_lower_case_leaves_the_spelling_of_subwords_alone(hf, make_store, tmp_path):
    store = make_store(["The Cat", "the cats"], tokenizer=hf, lowercase=True)
    assert store.model().predict("THE", prefix="Ġc")[0][0] == "Ġcat"
    (tmp_path / "words.txt").write_text("Ġcat")
    assert store.train("few", vocab=tmp_path / "words.txt").vocabulary[3:] == ["Ġcat"]
    store.export_counts(tmp_path / "counts")
    store.import_counts(tmp_path / "counts", source="copy")
    assert store.count("the cat", source="copy") == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": "word"}, "Unknown tokenizer 'word'.*words"),
        ({"stem": "elvish"}, "'elvish' has no stemmer.*english"),
        ({"tokenizer": "hf:./missing.json"}, "Cannot load the tokenizer"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(OptionError, match=message):
        Tokenizer.from_options(**options)


def test_missing_extras(monkeypatch):
    monkeypatch.setitem(sys.modules, "Stemmer", None)
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    for options in ({"stem": "english"}, {"tokenizer": "hf:./x.json"}):
        with pytest.raises(MissingExtraError):
            Tokenizer.from_options(**options)


def test_a_query_loads_no_library():
    code = (
        "import sys; from ngramdb.text.tokenizers import Tokenizer; Tokenizer().split('é');"
        "assert not {'pyarrow', 'numpy', 'icu4py', 'sentencex'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_stable_letters_need_no_tidying_in_any_company():
    every = [chr(point) for point in range(0x110000)]
    stable = set(re.findall(f"[{rules.STABLE_LETTERS}]", "".join(every)))
    composed = (letter for letter in every if unicodedata.is_normalized("NFC", letter))
    joining = {part for letter in composed for part in unicodedata.normalize("NFD", letter)[1:]}
    assert not stable & joining
    assert not any(map(unicodedata.combining, stable))
    assert rules.tidy("\n".join(stable)) == ("\n".join(stable), False)
