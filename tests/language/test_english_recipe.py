"""The rules and helpers of recipes/english. Its steps need the corpora, and are not run here."""

import random

import pytest

from recipes.english.common import everyday_trees, examples
from recipes.english.mending import mend
from recipes.english.trees import parse
from recipes.english.variation import excerpts, join_hyphens, vary
from recipes.english.voting import vote

REST = "(S (VP (VBD left)))"


@pytest.mark.parametrize(
    ("slip", "mended"),
    [
        (f"(SBAR (NP (WP who)) {REST})", f"(SBAR (WHNP (WP who)) {REST})"),
        (f"(SBAR (WRB when) {REST})", f"(SBAR (WHADVP (WRB when)) {REST})"),
        (
            f"(SBAR (PP (IN in) (NP (WDT which))) {REST})",
            f"(SBAR (WHPP (IN in) (WHNP (WDT which))) {REST})",
        ),
        ("(SBAR (NP (WDT that)) (VP (VBD left)))", f"(SBAR (WHNP (WDT that)) {REST})"),
        ("(VP (VBZ is) (JJ red))", "(VP (VBZ is) (ADJP (JJ red)))"),
        ("(NP (NML (NN stem) (NN cell)) (NN line))", "(NP (NN stem) (NN cell) (NN line))"),
        ("(TOP (VB Buy))", "(TOP (S (VP (VB Buy))))"),
        ("(VP (VBD said) (NP (WP what)))", "(VP (VBD said) (NP (WP what)))"),
    ],
)
def test_slips_are_mended(slip, mended):
    assert str(mend(parse(slip))) == mended


def test_a_joined_modifier_is_one_adjective():
    tree = parse("(NP (DT a) (ADJP (RB well) (HYPH -) (VBN known)) (NN poet))")
    join_hyphens(tree)
    assert str(tree) == "(NP (DT a) (JJ well-known) (NN poet))"


def test_commands_and_short_clauses_are_cut_from_a_sentence():
    tree = parse(
        "(TOP (S (SBAR (IN If) (S (NP (DT the) (NNS pipes)) (VP (VBP leak) (ADVP (RB again))))) "
        "(NP (PRP we)) (VP (MD must) (VP (VB call) (NP (NNP Ann))))))"
    )
    cuts = [[leaf.word for leaf in cut.leaves()[:-1]] for cut in excerpts(tree, random.Random(0))]
    assert cuts == [["The", "pipes", "leak", "again"], ["Pipes", "leak"], ["Call", "Ann"]]


def test_varied_trees_are_still_trees():
    rng, trees = random.Random(0), everyday_trees()
    before = list(map(str, trees))
    varied = [vary(tree, rng, strength=3) for tree in trees]
    assert list(map(str, trees)) == before
    assert [str(example.reference) for example in examples(varied)] == list(map(str, varied))
    assert sum(str(tree) != old for tree, old in zip(varied, before, strict=True)) > len(trees) / 3


def test_teachers_vote_on_spans_labels_and_tags():
    opinions = [
        "(TOP (NP (NP (NNS Dogs) (NN bark)) (RB loudly)))",
        "(TOP (S (NP (NNS Dogs)) (VP (VBP bark) (ADVP (RB loudly)))))",
        "(TOP (S (NP (NNP Dogs)) (VP (VBP bark) (RB loudly))))",
    ]
    voted = vote([example.reference for example in examples(map(parse, opinions))])
    assert str(voted) == "(TOP (S (NP (NNS Dogs)) (VP (VBP bark) (RB loudly))))"


def test_int8_layers_stay_close_despite_an_outlying_channel():
    torch = pytest.importorskip("torch")
    from recipes.english.int8 import Int8Linear, quantize

    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(64, 32)).requires_grad_(False)
    x = torch.randn(4, 50, 64)
    x[..., 7] += 100
    exact = network(x)
    quantize(network, lambda: network(x))
    assert isinstance(network[0], Int8Linear)
    assert (network(x) - exact).std() < 0.03 * exact.std((0, 1)).mean()
