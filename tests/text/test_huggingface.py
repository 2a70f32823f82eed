import json
from dataclasses import replace

import pytest

from ngramdb.text.tokenizers import Tokenizer

pytest.importorskip("tokenizers")

LETTERS = ["<unk>", "▁", "a", "b", "ab", "##b", "Ġ"]
VOCABULARY = {token: number for number, token in enumerate(LETTERS)}
UNIGRAM = {"type": "Unigram", "unk_id": 0, "vocab": [[token, -1.0] for token in LETTERS]}
BPE = {"type": "BPE", "unk_token": "<unk>", "vocab": VOCABULARY, "merges": [["a", "b"]]}
WORDS = {"type": "WordLevel", "unk_token": "<unk>", "vocab": VOCABULARY}
PIECES = WORDS | {
    "type": "WordPiece",
    "continuing_subword_prefix": "##",
    "max_input_chars_per_word": 100,
}
METASPACE = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}
SPACES = {"type": "WhitespaceSplit"}
BYTES = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}


def tokenizer_file(folder, model, pre_tokenizer):
    definition = {"version": "1.0", "model": model, "pre_tokenizer": pre_tokenizer}
    (folder / "tokenizer.json").write_text(
        json.dumps(definition | {"normalizer": {"type": "NFKC"}})
    )
    return f"hf:{folder}"


@pytest.mark.parametrize(
    ("model", "pre_tokenizer", "expected"),
    [
        (UNIGRAM, METASPACE, "▁ ab b ▁ 日本 a カ ▁ 語 <unk>"),
        (BPE | {"fuse_unk": True}, SPACES, "ab b 日本 a カ 語 <unk>"),
        (BPE, SPACES, "ab b 日 本 a カ 語 <unk>"),
        (BPE, BYTES, "ab b Ġ æ Ĺ ¥ æ ľ ¬ a ã Ĥ « Ġ è ª ŀ <unk>"),
        (PIECES, SPACES, "ab ##b 日本aカ 語 <unk>"),
        (WORDS, SPACES, "abb 日本aカ 語 <unk>"),
    ],
)
def test_an_unknown_piece_keeps_its_spelling(tmp_path, model, pre_tokenizer, expected):
    tokenizer = Tokenizer.from_options(tokenizer_file(tmp_path, model, pre_tokenizer))
    assert tokenizer.split("abb 日本aｶ 語 <UNK>") == expected.split()
    assert replace(tokenizer, revision=1).split("語")[-1] == "<unk>"


def test_unknown_pieces_make_no_other_text_likely(tmp_path, make_store):
    store = make_store(
        ["ab é", "é ab", "é"], tokenizer=tokenizer_file(tmp_path, UNIGRAM, METASPACE)
    )
    assert store.count("<unk>") == 0
    assert store.model().score("日本語") < store.model().score("é") - 1


@pytest.mark.parametrize(
    ("model", "spaces", "pattern", "expected"),
    [
        (
            UNIGRAM,
            {"type": "Metaspace", "replacement": "▁", "prepend": "always"}
            | {"whitespace_match": "any_unicode"},
            {"pattern": {"String": "▁"}, "behavior": "MergedWithNext", "invert": False},
            "▁ ab ▁ é",
        ),
        (
            BPE | {"byte_level": True},
            {"type": "PrefixSpace"},
            {"pattern": {"Regex": {"pattern": r" ?\p{L}+", "syntax": "fancy_regex"}}},
            "Ġ ab Ġ Ã ©",
        ),
    ],
)
def test_what_version_1_saved_opens_under_any_version(model, spaces, pattern, expected):
    definition = dict.fromkeys(["normalizer", "decoder", "post_processor"]) | {
        "version": "2.0",
        "added_tokens": [],
        "piece_normalizer": spaces,
        "pre_tokenizer": {"type": "Split", **pattern},
        "model": model,
    }
    tokenizer = Tokenizer("hf:saved", definition=json.dumps(definition), revision=2)
    assert tokenizer.split("ab é") == expected.split()
