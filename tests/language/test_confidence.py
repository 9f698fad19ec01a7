"""Confidences: their evidence against plain sums, and their calibration against outcomes."""

import random
from dataclasses import replace

import numpy as np
import pytest

import structpred as sp
from structpred_language.calibration import calibrated, check
from structpred_language.confidence import Rater, logistic
from structpred_language.treebank import parse_brackets

ODD = [["open", "the", "red", "cat"], ["cat", "the", "has", "has", "she", "."], ["it"]]


@pytest.fixture(scope="module")
def unsure(treebank, small_parser):
    model = small_parser(epochs=6, learning_rate=0.02)
    return model.fit(model.read_examples([treebank]), dev=[])


def test_the_evidence_is_the_probability_of_each_label_and_span(unsure, parser):
    classes, chained = unsure.model.classes_.tolist(), False
    for model, parse in [(m, p) for m in (unsure, parser) for p in m.predict(ODD)]:
        chances = model.model.label_probabilities(parse.vectors)
        of_span = np.concatenate([np.ones(parse.n_leaves), logistic(parse.margins)])
        spans, evidence = parse.spans().tolist(), model.rater.evidence(parse)
        for (start, end, label), row in zip(
            parse.bracketing().phrases, evidence.phrases, strict=True
        ):
            node = spans.index([start, end])
            of_label = chances[node, [label in chain.split() for chain in classes]].sum()
            wanted = [of_label, of_label * of_span[node]]
            assert logistic(row[1:3]) == pytest.approx(wanted, abs=1e-3)
            assert row[[0, 3, 4]] == pytest.approx([1, 1 // (end - start), np.log(end - start)])
            chained |= " " in parse.labels[node]
        of_all = chances.max(axis=1).prod() * of_span[parse.labels != ""].prod()
        assert logistic(evidence.sentence[1]) == pytest.approx(of_all, abs=1e-3)
        assert all(parse.confidence <= phrase.confidence for phrase in parse.phrases)
    assert chained


def test_calibration_makes_confidences_match_how_often_phrases_are_right(parser, treebank):
    """A treebank that disagrees with 3 in 10 of a sure parser's verb phrases."""
    rng, examples = random.Random(0), parser.read_examples([treebank]) * 5
    gold = [
        replace(tree, phrases=[p for p in tree.phrases if p[2] != "VP" or rng.random() < 0.7])
        for tree in (example.reference for example in examples)
    ]
    parses = parser.predict(example.item for example in examples)
    verdicts, exact = zip(*map(check, (p.bracketing() for p in parses), gold), strict=True)

    def errors(rater):
        phrases, sentences = zip(*map(rater.rate, parses), strict=True)
        of_phrases = np.concatenate(phrases).mean() - np.concatenate(verdicts).mean()
        return abs(of_phrases), abs(np.mean(sentences) - np.mean(exact))

    assert min(errors(parser.rater)) > 0.04
    assert max(errors(calibrated(parser.rater, parses, gold))) < 0.02


def test_one_dev_tree_leaves_the_calibration_near_its_default(unsure, treebank):
    examples = unsure.read_examples([treebank])[:1]
    parses = unsure.predict([examples[0].item])
    fitted = calibrated(unsure.rater, parses, [examples[0].reference])
    assert fitted.phrase_weights == pytest.approx(unsure.rater.phrase_weights, abs=0.5)
    assert calibrated(fitted, [], []).state() == Rater.of(unsure.model).state()


def test_phrases_are_checked_as_the_bracket_scores_count_them():
    found, gold = parse_brackets(
        "(TOP (S (NP (NP (PRP it))) (VP (VBZ is) (X (. .)))))"
        "(TOP (S (NP-SBJ (PRP it)) (VP (VBZ is)) (. .)))"
    )
    assert check(found, gold) == ([True, True, False, True, None], False)
    assert check(gold, gold) == ([True, True, True], True)


def test_a_search_without_a_chart_still_gives_confidences(model_file):
    [parse] = sp.load(model_file, "cpu", decoder="greedy").predict(ODD[:1])
    assert parse.margins is None
    assert 0 < parse.confidence <= min(phrase.confidence for phrase in parse.phrases) < 1


@pytest.mark.parametrize("phrase", [[0.0], [0, 0, 0, 0, float("nan")]])
def test_a_damaged_calibration_is_refused(parser, phrase):
    with pytest.raises(sp.StructpredError, match="calibration"):
        Rater.of(parser.model, {"phrase": phrase, "sentence": [0, 0, 0]})


def test_english_is_surer_of_a_sentence_than_of_nonsense():
    sentence, nonsense = sp.load("english", "cpu").predict(["Dogs bark.", "the the of of ."])
    assert sentence.confidence > 2 * nonsense.confidence
