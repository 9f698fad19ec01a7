"""The plugin kit catches a fault planted in each built-in, and a decoder's own are named."""

from dataclasses import replace

import numpy as np
import pytest

import structpred as sp
from structpred.decoders import rounds
from structpred.testing import check_decoder, check_loss, check_trainer
from structpred.testing.cases import Case


def ignores_the_cost(decode):
    return lambda search, cost: decode(search, 0.0)


def seeks_low_scores(decode):
    def faulty(search, cost):
        network = search.network._replace(score=-search.network.score)
        found = decode(replace(search, network=network), cost)
        scores = np.where(found.is_join, -np.inf, -found.merges.scores)
        return replace(found, merges=found.merges._replace(scores=scores), search=search)

    return faulty


def leaves_out_the_context(decode):
    def faulty(search, cost):
        start = search.activations._replace(context=0 * search.activations.context)
        return replace(decode(replace(search, activations=start), cost), search=search)

    return faulty


def records_swapped_children(decode):
    def faulty(search, cost):
        found = decode(search, cost)
        children = found.pairs.children[:, ::-1].copy()
        return replace(found, pairs=found.pairs._replace(children=children))

    return faulty


@pytest.mark.parametrize("decoder", [sp.Greedy, sp.Beam, sp.Rounds])
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (ignores_the_cost, "held search"),
        (seeks_low_scores, "seeks low scores"),
        (leaves_out_the_context, "score"),
        (records_swapped_children, "gradient"),
    ],
)
def test_a_fault_in_a_decoder_is_caught(decoder, fault, message):
    class Faulty(decoder):
        def decode(self, search, cost=0.0):
            return fault(super().decode)(search, cost)

    with pytest.raises(AssertionError, match=message):
        check_decoder(Faulty())


@pytest.mark.parametrize(
    ("name", "fault", "error"),
    [
        ("_mutual_best", lambda *_: 1 / 0, ZeroDivisionError),
        ("parent_vectors", lambda network, hidden, *_: hidden, AssertionError),
    ],
)
def test_a_fault_in_the_rounds_themselves_is_caught(monkeypatch, name, fault, error):
    monkeypatch.setattr(rounds, name, fault)
    with pytest.raises(error):
        check_decoder(sp.Rounds())


def test_a_decoder_that_depends_on_the_batch_is_caught():
    class OnlyAlone(sp.Rounds):
        def decode(self, search, cost=0.0):
            decoder = super() if search.batch.n_trees == 1 else sp.Greedy()
            return decoder.decode(search, cost)

    with pytest.raises(AssertionError, match="shares its batch"):
        check_decoder(OnlyAlone(floor=-9))


def scaled(term, value, slope):
    slopes = {name: getattr(term, name) for name in ("d_pair_scores", "d_merge_scores")}
    slopes = {name: slope * given for name, given in slopes.items() if given is not None}
    return replace(term, value=value * term.value, **slopes)


@pytest.mark.parametrize("loss", [sp.StructuredMargin, sp.MergeLoss])
@pytest.mark.parametrize(("value", "slope", "message"), [(1, 1.2, "gradient"), (-1, -1, "wrong")])
def test_a_fault_in_a_loss_is_caught(loss, value, slope, message):
    class Faulty(loss):
        def terms(self, decoder, search):
            return [scaled(term, value, slope) for term in super().terms(decoder, search)]

    with pytest.raises(AssertionError, match=message):
        check_loss(Faulty())


@pytest.mark.parametrize(
    "trainer", [sp.Adam(learning_rate=0.02, epochs=40, shards_per_step=2), sp.LBFGS()], ids=type
)
@pytest.mark.parametrize("fault", ["minimum", "epochs"])
def test_a_fault_in_a_trainer_is_caught(trainer, fault):
    class Faulty(type(trainer)):
        def run(self, problem, epochs, state, finish):
            if fault == "minimum":
                gradient = problem.gradient
                problem.gradient = lambda *given: (lambda v, g: (v, -g))(*gradient(*given))
                finish(0.0)
            super().run(problem, epochs[1:], state, finish if fault == "minimum" else float)

    with pytest.raises(AssertionError, match=fault):
        check_trainer(Faulty(**dict(trainer)))


@pytest.mark.parametrize(
    ("choose", "message"),
    [
        (lambda s: s.merge([[0, 2]]), "0 and 2, which do not touch"),
        (lambda s: s.merge([[1, 1]]), "1 with itself"),
        (lambda s: s.merge([[0, s.merge([[0, 1]])[0]]]), "do not touch"),
        (lambda s: s.merge([[0, 1]]), "left over"),
        (lambda s: s.merge([[0, 1], [1, 2]]), "subtree 1 is merged twice"),
        (lambda s: s.merge([[2, s.merge([[0, 1]])[0]]]), "subtree 3 must come before"),
        (lambda s: [0, 1], "0 is a leaf"),
        (lambda s: s.score([[0, 3]]), "subtree 3, but there are 3"),
        (lambda s: s.score([0, 1]), r"shape \[pairs, 2\]"),
        (lambda s: None, "must return"),
    ],
)
def test_a_decoders_mistake_is_named(choose, message):
    class Mistaken(sp.Decoder):
        def choose(self, subtrees, cost):
            return choose(subtrees)

    with pytest.raises(sp.StructpredError, match=message):
        Mistaken().decode(Case.random([3], {}, "cpu", 0, chain=True).search())
