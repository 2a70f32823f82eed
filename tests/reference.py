"""The naive reference: counts in dictionaries, and each method as its textbook recursion."""

import math
import random
from collections import Counter, defaultdict
from functools import cache

from hypothesis import strategies as st

SAM = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]
METHODS = {
    "mle": {},
    "laplace": {},
    "add-k": {"k": 0.3},
    "interpolation": {},
    "witten-bell": {},
    "absolute": {"discount": 0.6},
    "kneser-ney": {},
    "modified-kneser-ney": {},
    "katz": {},
    "stupid-backoff": {},
}

words = st.sampled_from(["a", "b", "c", "d", "é", "a-much-longer-word", "<unk>"])
corpora = st.lists(st.lists(words, min_size=1, max_size=9).map(" ".join), min_size=1, max_size=25)


def options_for(method, order):
    """Training options that exercise a method's parameters."""
    if method == "interpolation":
        weights = range(1, order + 2)
        return {"lambdas": [weight / sum(weights) for weight in weights]}
    return METHODS[method]


def random_lines(seed, lines=200, vocabulary=40):
    """Sentences whose word frequencies follow Zipf's law."""
    generator = random.Random(seed)
    choices = [f"w{rank}" for rank in range(vocabulary)]
    weights = [1 / (rank + 1) for rank in range(vocabulary)]
    return [
        " ".join(generator.choices(choices, weights, k=generator.randint(1, 12)))
        for _ in range(lines)
    ]


def count_ngrams(lines, order):
    """The count of every n-gram up to `order`, as a tuple of words."""
    counts = Counter()
    for line in filter(str.split, lines):
        tokens = ("<s>", *line.split(), "</s>")
        for n in range(1, order + 1):
            counts.update(tokens[i : i + n] for i in range(len(tokens) - n + 1))
    return counts


def continuation_counts(counts):
    return Counter(ngram[1:] for ngram in counts if len(ngram) > 1)


class Reference:
    """It remembers its answers, so other parameters need another one."""

    def __init__(self, lines, order, smoothing="modified-kneser-ney", **options):
        self.order, self.smoothing, self._options = order, smoothing, options
        self.prob = cache(self.prob)
        counts = count_ngrams(lines, order)
        del counts["<s>",]
        self.words = sorted({ngram[-1] for ngram in counts} | {"<unk>"})
        preceded = continuation_counts(counts)
        self.followers = defaultdict(dict)
        self.counts_of_counts = defaultdict(Counter)
        for ngram, count in counts.items():
            if "kneser-ney" in smoothing and len(ngram) < order and ngram[0] != "<s>":
                count = preceded[ngram]
            self.followers[ngram[:-1]][ngram[-1]] = count
            self.counts_of_counts[len(ngram)][count] += 1

    def prob(self, word, context=()):
        """`context` is a tuple of words."""
        *context, word = (w if w in self.words or w == "<s>" else "<unk>" for w in (*context, word))
        context = tuple(context[max(0, len(context) - self.order + 1) :])
        seen = self.followers.get(context, {})
        count, total = seen.get(word, 0), sum(seen.values())
        if self.smoothing == "mle":
            return count / total if total else 0.0
        if self.smoothing in ("laplace", "add-k"):
            k = self._options.get("k", 1)
            return (count + k) / (total + k * len(self.words))
        if self.smoothing == "interpolation":
            return self._weighted_sum(word, context)
        if self.smoothing == "stupid-backoff":
            return count / total if count else 0.4 * self._lower(word, context)
        if not seen:
            return self._lower(word, context)
        if self.smoothing == "witten-bell":
            return (count + len(seen) * self._lower(word, context)) / (total + len(seen))
        if self.smoothing == "katz":
            return self._katz(word, context)
        freed = sum(self._discount(len(context) + 1, c) for c in seen.values())
        kept = count - self._discount(len(context) + 1, count) if count else 0
        return (kept + freed * self._lower(word, context)) / total

    def score(self, line):
        tokens = ("<s>", *line.split(), "</s>")
        probs = [self.prob(tokens[i], tokens[:i]) for i in range(1, len(tokens))]
        return sum(math.log10(p) if p else -math.inf for p in probs)

    def _lower(self, word, context):
        return self.prob(word, context[1:]) if context else 1 / len(self.words)

    def _weighted_sum(self, word, context):
        lambdas = [0, *self._options["lambdas"]][-self.order - 1 :]
        terms = [(lambdas[0], 1 / len(self.words))]
        for length in range(len(context) + 1):
            if seen := self.followers.get(context[len(context) - length :]):
                terms.append((lambdas[length + 1], seen.get(word, 0) / sum(seen.values())))
        return sum(weight * p for weight, p in terms) / sum(weight for weight, _ in terms)

    def _discount(self, order, count):
        if "discounts" in self._options:
            return self._options["discounts"][order - 1][:count][-1]
        if self.smoothing != "modified-kneser-ney":
            return self._options.get("discount", 0.75)
        n = self.counts_of_counts[order]
        discounts = [0.5, 1, 1.5]
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            estimated = [c - (c + 1) * y * n[c + 1] / n[c] for c in (1, 2, 3)]
            if min(estimated) > 1e-12:
                discounts = estimated
        return discounts[min(count, 3) - 1]

    def _katz(self, word, context):
        seen = self.followers[context]
        kept = {w: c * self._good_turing(len(context) + 1, c) for w, c in seen.items()}
        if len(seen) == len(self.words):
            return kept[word] / sum(kept.values())
        total = sum(seen.values()) + (kept == seen)
        if word in seen:
            return kept[word] / total
        unseen = sum(self._lower(w, context) for w in self.words if w not in seen)
        return (1 - sum(kept.values()) / total) * self._lower(word, context) / unseen

    def _good_turing(self, order, count):
        n = self.counts_of_counts[order]
        if count > 5 or 6 * n[6] >= n[1]:
            return 1
        common = 6 * n[6] / n[1]
        ratio = ((count + 1) * n[count + 1] / (count * n[count]) - common) / (1 - common)
        return ratio if 1e-12 < ratio < 1 - 1e-12 else 1
