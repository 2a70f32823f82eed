"""KenLM's values for a generated text, so that a clone with no other data checks some.

They are from `lmplz -o 3 --prune ...` and `query`, at commit 4cb443e.
"""

import pytest
from pytest import approx

from tests.stores import write_lines

DISCOUNTS = [
    [0.510489, 1.23739, 1.8786],
    [0.828092, 1.23663, 1.14278],
    [0.939825, 1.33415, 1.06161],
]


def sentences(seed, count):
    """Zipfian words that depend on the one before, from a generator that Python cannot change."""
    state = seed

    def below(limit):
        nonlocal state
        state = state * 48271 % (2**31 - 1)
        return state % limit

    for _ in range(count):
        words = [0]
        for _ in range(1 + below(12)):
            words.append(words[-1] % 7 + below(2 ** below(12)))
        yield " ".join(f"w{word}" for word in words[1:])


@pytest.mark.parametrize(
    ("prune", "sizes", "oov", "perplexities", "entries"),
    [
        pytest.param(
            None,
            [1200, 6479, 8891],
            43,
            (159.776087, 121.989986),
            {
                "<unk>": (-3.7459521, 0),
                "</s>": (-1.1848758, 0),
                "w9": (-1.8416992, -0.32329383),
                "w3 </s>": (-0.8228164, 0),
                "w1 w2": (-1.3790337, -0.2650186),
                "<s> w1": (-1.093901, -0.30833924),
                "w1 w2 w3": (-1.1082002, None),
                "<s> w0 w0": (-0.7316326, None),
            },
            id="whole",
        ),
        pytest.param(
            [0, 1, 2],
            [1200, 1088, 155],
            43,
            (153.792413, 118.526253),
            {
                "<unk>": (-3.7459521, 0),
                "</s>": (-1.1848758, 0),
                "w9": (-1.8416992, -0.26406774),
                "w3 </s>": (-0.81193125, 0),
                "w1 w2": (-1.3649284, -0.23027742),
                "<s> w1": (-1.0914034, -0.26131168),
                "w1 w2 w3": (-1.0934234, None),
                "<s> w0 w0": (-0.72719926, None),
            },
            id="pruned",
        ),
        pytest.param(
            [1, 1, 2],
            [693, 1088, 155],
            72,
            (136.929553, 93.286095),
            {
                "<unk>": (-3.4360974, 0),
                "</s>": (-1.1836355, 0),
                "w9": (-1.836099, -0.26406774),
                "w3 </s>": (-0.8116733, 0),
                "w1 w2": (-1.3638989, -0.23027742),
                "<s> w1": (-1.0911067, -0.26131168),
                "w1 w2 w3": (-1.0931419, None),
                "<s> w0 w0": (-0.7270595, None),
            },
            id="pruned words",
        ),
    ],
)
def test_equals_kenlm(make_store, tmp_path, prune, sizes, oov, perplexities, entries):
    store = make_store(list(sentences(1, 1500)))
    model = store.train(prune=prune)
    assert model.ngrams == sizes
    assert model.parameters["discounts"] == [approx(row, abs=1e-5) for row in DISCOUNTS]

    for ngram, values in entries.items():
        query = "SELECT log10_prob, log10_backoff FROM model_ngrams('default', ?) WHERE ngram = ?"
        found = store.sql(query, [len(ngram.split()), ngram]).fetchall()
        assert found == [approx(values, abs=1e-5)], ngram

    result = model.evaluate(write_lines(tmp_path / "test.txt", sentences(2, 100)))
    assert (result.tokens, result.oov) == (745, oov)
    assert (result.perplexity, result.perplexity_excluding_oov) == approx(perplexities, rel=1e-5)
