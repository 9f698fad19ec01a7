import json

import pytest

from structpred_language.scoring import BracketScores
from structpred_language.treebank import parse_brackets

GOLD = "(S (NP (NP (PRP He))) (VP (VBD gave) (PRT (RP up)) (, ,) (NP (NN today))) (X (. .)))"
# The comma is attached elsewhere and mistagged, one NP of a pair is missing, and one is a PP.
FOUND = "(S (NP (PRP He)) (VP (VBD gave) (ADVP (RB up) (NN ,)) (PP (NN today)) (. .)))"


def scores(found, gold, cutoff=15):
    return BracketScores(cutoff)(list(parse_brackets(found)), list(parse_brackets(gold)))


def test_brackets_are_counted_as_by_evalb():
    figures = scores(FOUND, GOLD)
    assert figures["labeled_precision"] == pytest.approx(4 / 5)
    assert figures["labeled_recall"] == pytest.approx(4 / 6)
    assert figures["labeled_f1"] == pytest.approx(8 / 11)
    assert figures["unlabeled_f1"] == pytest.approx(10 / 11)
    assert figures["tag_accuracy"] == pytest.approx(3 / 4)
    assert figures["exact_match"] == 0


def test_the_length_cutoff_counts_punctuation():
    short = "(S (VP (VB Go)) (. .))"
    assert scores(FOUND + short, GOLD + short, 5)["labeled_f1_up_to_5"] == 1
    assert scores(FOUND + short, GOLD + short, 6)["labeled_f1_up_to_6"] == pytest.approx(12 / 15)
    assert "labeled_f1_up_to_1" not in scores(short, short, 1)


def test_the_score_command(tmp_path, command):
    gold, found = tmp_path / "gold.mrg", tmp_path / "found.mrg"
    gold.write_text(f"{GOLD}\n{GOLD}\n")
    found.write_text(f"{FOUND}\n{GOLD}\n")
    status, output, _ = command("score", "language", gold, found, "--json")
    assert (status, json.loads(output)["exact_match"]) == (0, 0.5)

    found.write_text(f"{FOUND}\n{GOLD.replace('today', 'now')}\n")
    assert "found.mrg, line 2 has other words than" in command("score", "language", gold, found)[2]
    found.write_text(FOUND)
    assert "2 gold trees but 1 predicted" in command("score", "language", gold, found)[2]
