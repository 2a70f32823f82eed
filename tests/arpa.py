"""ARPA files as dictionaries, for checking the compiled reader and writer."""

import itertools

import pytest

from ngramdb.files.inputs import read_chunks


def read_arpa(path):
    """Each n-gram of a tab-separated file, with its log10 probability and backoff."""
    text = b"".join(read_chunks(path)).decode()
    lines = [line.split("\t") for line in text.split("\n") if "\t" in line]
    ngrams = {tuple(f[1].split(" ")): (float(f[0]), float(f[2]) if f[2:] else 0.0) for f in lines}
    assert len(ngrams) == len(lines)
    return ngrams


def exported(store, model, folder):
    store.export(folder / "exported.arpa", model)
    return read_arpa(folder / "exported.arpa")


def log10_prob(ngrams, ngram):
    if ngram in ngrams:
        return ngrams[ngram][0]
    return ngrams.get(ngram[:-1], (0, 0))[1] + log10_prob(ngrams, ngram[1:])


def assert_sums_to_one(model, ngrams):
    unseen = itertools.product(model.vocabulary[:5], repeat=2)
    for context in [(), *unseen, *list(ngrams)[:: len(ngrams) // 300 + 1]]:
        assert model.distribution(context).sum() == pytest.approx(1, abs=1e-5), context
