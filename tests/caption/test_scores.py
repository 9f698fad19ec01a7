import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from structpred_caption.scoring.scores import Comparison
from structpred_caption.words import detokenize, tokenize


@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("A man's dog isn't here.", "a man 's dog is n't here"),
        ('Two "well-kept" B/W photos, at 5:30!', "two well-kept b/w photos at 5:30"),
        ("St. Louis (U.S.) has 1,000 cafés\u2026", "st. louis -lrb- u.s. -rrb- has 1,000 cafés"),
        ("cafe\u0301 \u201cJoe\u2019s\u201d --  R&B\n", "café joe 's r & b"),
        (" ... ", ""),
    ],
)
def test_tokenize(caption, tokens):
    assert " ".join(tokenize(caption)) == tokens


def test_detokenize_joins_clitics():
    assert detokenize(tokenize("a man's dog isn't here")) == "a man's dog isn't here"


def grams(words, n):
    return Counter(words[i : i + n] for i in range(len(words) - n + 1))


def plain_cider(candidate, references, corpus):
    total = 0
    for n in range(1, 5):
        seen = Counter(g for image in corpus for g in {g for r in image for g in grams(r, n)})

        def weigh(words, n=n, seen=seen):
            counts = grams(words, n).items()
            return Counter({g: c * math.log(len(corpus) / max(1, seen[g])) for g, c in counts})

        for reference in references:
            a, b = weigh(candidate), weigh(reference)
            norms = math.hypot(*a.values()) * math.hypot(*b.values())
            cosine = sum(min(a[g], b[g]) * b[g] for g in a) / norms if norms else 0
            total += cosine * math.exp(-((len(candidate) - len(reference)) ** 2) / 72)
    return 10 * total / 4 / len(references)


def plain_bleu4(candidates, corpus):
    product, pairs = 1, list(zip(candidates, corpus, strict=True))
    for n in range(1, 5):
        matched = sum(
            min(count, max(grams(r, n)[g] for r in references))
            for c, references in pairs
            for g, count in grams(c, n).items()
        )
        product *= (matched + 1e-15) / (sum(grams(c, n).total() for c in candidates) + 1e-9)
    wanted = sum(min((abs(len(r) - len(c)), len(r)) for r in rs)[1] for c, rs in pairs)
    return product**0.25 * math.exp(min(0, 1 - wanted / max(sum(map(len, candidates)), 1e-9)))


def plain_rouge(candidate, references):
    def common(a, b):
        table = np.zeros((len(a) + 1, len(b) + 1))
        for i, j in np.ndindex(len(a), len(b)):
            table[i + 1, j + 1] = max(
                table[i, j] + (a[i] == b[j]), table[i, j + 1], table[i + 1, j]
            )
        return table[-1, -1]

    precision = max(common(candidate, r) / max(len(candidate), 1) for r in references)
    recall = max(common(candidate, r) / len(r) for r in references)
    return 2.44 * precision * recall / (recall + 1.44 * precision) if recall else 0


def sentences(shortest):
    return st.lists(st.sampled_from("abcd"), min_size=shortest, max_size=9).map(tuple)


images = st.tuples(sentences(0), st.lists(sentences(1), min_size=1, max_size=4))


@given(st.lists(images, min_size=1, max_size=5))
def test_scores_match_their_definitions(data):
    candidates, corpus = zip(*data, strict=True)
    comparison = Comparison(candidates, corpus)
    assert comparison.cider() == pytest.approx([plain_cider(c, r, corpus) for c, r in data])
    assert comparison.rouge() == pytest.approx([plain_rouge(c, r) for c, r in data])
    assert comparison.bleu()[3] == pytest.approx(plain_bleu4(candidates, corpus))
    last = np.array([len(data) - 1])
    assert comparison.bleu(last)[3] == pytest.approx(plain_bleu4(candidates[-1:], corpus[-1:]))


def test_several_candidates_for_an_image():
    corpus = [[tokenize("a dog runs on grass")], [tokenize("a cat sleeps"), tokenize("one cat")]]
    candidates, owners = list(map(tokenize, ["a dog runs", "a cat", "a cat"])), [0, 0, 1]
    expected = [plain_cider(c, corpus[i], corpus) for c, i in zip(candidates, owners, strict=True)]
    assert Comparison(candidates, corpus, np.array(owners)).cider() == pytest.approx(expected)
