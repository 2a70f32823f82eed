import pytest

from ngramdb.errors import InputError, OptionError
from tests.arpa import assert_sums_to_one, exported
from tests.reference import SAM, Reference, random_lines
from tests.stores import write_lines

FIRST = [*random_lines(1, vocabulary=20), "w1 <unk> w2"]
SECOND = [line.replace("w1", "x1") for line in random_lines(2, lines=60)]


@pytest.fixture
def store(make_store):
    store = make_store(FIRST, 4)
    store.ingest_texts(SECOND, source="second")
    store.train("a", source="main")
    store.train("b", order=2, smoothing="witten-bell", source="second")
    return store


def test_each_ngram_has_the_weighted_sum(tiny_partitions, store, tmp_path):
    store.train("c", order=1, source="second")
    model = store.mix(["b", "a", "c"], "mixed", [0.2, 0.7, 0.1], threads=8)
    parts = {0.2: Reference(SECOND, 2, "witten-bell"), 0.7: Reference(FIRST, 4)}
    parts[0.1] = Reference(SECOND, 1)
    ngrams = exported(store, "mixed", tmp_path)
    assert ngrams.keys() == {*exported(store, "a", tmp_path), *exported(store, "b", tmp_path)}
    for ngram, (log10, _) in ngrams.items():
        context, word = ngram[:-1], ngram[-1]
        expected = sum(w * r.prob(word, context) for w, r in parts.items() if word in r.words)
        assert 10**log10 == pytest.approx(expected, rel=1e-5)
    assert_sums_to_one(model, ngrams)


def test_a_model_of_no_weight_is_left_out(store):
    texts = random_lines(3)
    model = store.mix(["a", "b"], "mixed", [1, 0])
    assert model.ngrams == store.model("a").ngrams
    assert model.score_many(texts) == pytest.approx(store.model("a").score_many(texts), abs=1e-4)


def test_fitted_weights_are_the_likeliest(store, cli, tmp_path):
    lines, dev = [*random_lines(4, 30, 20), *SECOND[:20], "unheard"], tmp_path / "dev.txt"
    dev.write_text("\n".join(lines))
    (row,) = cli("mix", store.path, "a", "b", "--model", "m", "--dev", dev, "--json").rows
    a, b = Reference(FIRST, 4), Reference(SECOND, 2, "witten-bell")
    shares = []
    for line in lines:
        tokens = ("<s>", *line.replace("unheard", "<unk>").split(), "</s>")
        for i, word in enumerate(tokens[1:], 1):
            p, q = (r.prob(word, tokens[:i]) * (word in r.words) for r in (a, b))
            shares.append(row["weights"][0] * p / (row["weights"][0] * p + row["weights"][1] * q))
    assert 0.1 < row["weights"][0] < 0.9
    assert sum(shares) / len(shares) == pytest.approx(row["weights"][0], abs=1e-4)


def test_weights_fit_all_files_and_ignore_what_no_part_predicts(make_store, tmp_path):
    store = make_store(["a"], 1)
    store.ingest_texts(["b"], source="second")
    for name in ("main", "second"):
        store.train(name, smoothing="interpolation", lambdas=[1], source=name)
    dev = [write_lines(tmp_path / "a.txt", ["a a a"]), write_lines(tmp_path / "b.txt", ["b zebra"])]
    mixed = store.mix(["main", "second"], "mixed", dev=dev)
    assert mixed.parameters["weights"] == pytest.approx([0.75, 0.25], abs=1e-4)


def test_fitted_mixture_beats_its_parts(data, make_store):
    lines = (data / "small" / "train.txt").read_text().splitlines()
    halves, dev = (lines[:1500], lines[1500:]), data / "small" / "test.txt"
    store = make_store(halves[0])
    store.ingest_texts(halves[1], source="second")
    common = store.path.parent / "common.txt"
    common.write_text("\n".join(set.intersection(*(set(" ".join(h).split()) for h in halves))))
    parts = [store.train(name, source=name, vocab=common) for name in ("main", "second")]
    mixed = store.mix(["main", "second"], "mixed", dev=dev)
    assert mixed.evaluate(dev).perplexity < min(part.evaluate(dev).perplexity for part in parts)


def test_irstlms_model_mixes_with_a_trained_one(small_store, data, tmp_path):
    small_store.import_arpa(data / "arpa" / "irstlm-witten-bell-o3.arpa.zst", "irstlm")
    model = small_store.mix(["irstlm", "default"], "with-irstlm")
    assert (model.tokenizer.name, model.parameters["weights"]) == ("spaces", [0.5, 0.5])
    assert_sums_to_one(model, [("<s>",), *exported(small_store, "with-irstlm", tmp_path)])


@pytest.mark.parametrize("options", [{"tokenizer": "chars"}, {"lowercase": True}])
def test_tokenizers_must_agree(options, make_store, tmp_path):
    store = make_store(SAM)
    store.export(tmp_path / "m.arpa")
    store.import_arpa(tmp_path / "m.arpa", "other", **options)
    with pytest.raises(OptionError, match="disagree"):
        store.mix(["default", "other"], "mixed")


@pytest.mark.parametrize("weights", [[1], [0.5, 0.6], [1.5, -0.5], [float("nan"), 1]])
def test_bad_weights(weights, store):
    with pytest.raises(OptionError, match="weights="):
        store.mix(["a", "b"], "mixed", weights)


def test_other_mistakes(store, tmp_path):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(InputError, match="empty"):
        store.mix(["a", "b"], "mixed", dev=tmp_path / "empty.txt")
    with pytest.raises(OptionError, match="not both"):
        store.mix(["a", "b"], "mixed", [0.5, 0.5], tmp_path / "empty.txt")
    with pytest.raises(OptionError, match="at least two"):
        store.mix(["a"], "mixed")


@pytest.mark.parametrize("followers", [["a", "</s>"], ["a", "</s>", "<unk>"]])
@pytest.mark.parametrize("log_prob", [-1, -0.1])
def test_parts_that_do_not_sum_to_one(empty_store, tmp_path, followers, log_prob):
    bigrams = "".join(f"{log_prob} a {word}\n" for word in followers)
    (tmp_path / "a.arpa").write_text(
        f"\\data\\\nngram 1=3\nngram 2={len(followers)}\n"
        f"\\1-grams:\n-0.5 a\n-0.5 </s>\n-0.5 <unk>\n\\2-grams:\n{bigrams}\\end\\\n"
    )
    empty_store.import_arpa(tmp_path / "a.arpa", "a")
    has_room = log_prob == -1 and "<unk>" not in followers
    for model in (empty_store.mix(["a", "a"], "mixed"), empty_store.prune("a", "pruned", 0)):
        assert model.prob("a", "a") == pytest.approx(0.1 if has_room else 1 / len(followers))
        assert model.distribution("a").sum() == pytest.approx(1, abs=1e-5)
