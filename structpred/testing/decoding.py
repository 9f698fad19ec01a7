"""What every decoder must do."""

import math
from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose

from structpred.backend import Device, to_numpy
from structpred.decoders import Decoder
from structpred.derivation import HELD, Activations, Derivation, backpropagate
from structpred.layers import Pass, Weights
from structpred.model.network import recursion_parameters

from .cases import Case
from .gradients import check_gradient
from .plain import PlainNetwork, PlainReference, components, leaves_of

SIZES = [5, 1, 9, 2]


def check_decoder(decoder: Decoder, device: Device = "cpu", seed: int = 0) -> None:
    """Checks a decoder on small graphs and chains, in training and in prediction.

    Its trees must be valid, scored as by plain float64 loops, correct when held, and the same for
    an input alone as in a batch. It must not prefer low scores, and its gradients must be true.

    Args:
        decoder: The decoder, with the settings to check.
        device: Where to run it.
        seed: Of the examples and the weights.
    """
    gain = 0.0
    for chain in (True,) if decoder.needs_chain else (False, True):
        for awkward in (False, True):
            settings = {"decoder": decoder, "loss": "margin"}
            case = Case.random(SIZES, settings, device, seed, chain=chain, awkward=awkward)
            for cost in (0.0, 0.5, HELD):
                derivation = decoder.decode(case.search(), cost)
                _check_trees(case, derivation)
                _check_wrong_merges(case, derivation, decoder, cost)
            gain += _check_prediction(case, decoder)
        _check_gradient(case, decoder)
    assert gain > -1e-3, "it finds better trees with the scores negated, so it seeks low scores"


def _check_gradient(case: Case, decoder: Decoder) -> None:
    """Follows a sum over all scores and vectors, which covers whatever a loss may read."""
    search, xp = case.search(), case.backend.xp
    arrays = search.activations._asdict() | {
        name: getattr(search.network, name) for name in recursion_parameters(case.schema.settings)
    }
    weights = Weights.zeros({name: array.shape for name, array in arrays.items() if array.size})
    for name in weights.shapes:
        weights[name][...] = to_numpy(arrays[name])

    def objective(run: Pass) -> float:
        moved = arrays | {name: run.weights[name] for name in weights.shapes}
        start = Activations(*(moved.pop(name) for name in Activations._fields))
        network = search.network._replace(**moved)
        found = decoder.decode(replace(search, activations=start, network=network))
        # The core backpropagates nothing through joins, which get no label.
        d_vectors = xp.sin(xp.arange(found.merges.vectors.size, dtype=np.float32))
        d_vectors = d_vectors.reshape(-1, network.width)
        d_vectors[search.batch.n_leaves :][found.is_join] = 0
        d_scores = xp.cos(xp.arange(len(found.pair_scores), dtype=np.float32))
        value = float(d_scores @ found.pair_scores + (d_vectors * found.merges.vectors).sum())
        gradient = backpropagate(found, d_scores, d_vectors=d_vectors)
        for name in weights.shapes:
            owner = gradient.activations if name in Activations._fields else gradient
            run.add_gradient(name, getattr(owner, name))
        return value

    check_gradient(objective, weights, case.device)


def _check_prediction(case: Case, decoder: Decoder) -> float:
    """Returns how much its trees outscore those that it finds when the scores are negated."""
    search = case.search(training=False)
    derivation = decoder.decode(search)
    _check_trees(case, derivation)
    for index, merges in enumerate(case.merges(derivation)):
        alone = case.alone(index)
        found = decoder.decode(alone.search(training=False))
        _check_trees(alone, found)
        assert list(alone.merges(found)[0].values()) == list(merges.values()), (
            "an input's tree depends on what shares its batch"
        )
    negated = replace(search, network=search.network._replace(score=-search.network.score))
    return float(derivation.tree_scores.sum() + decoder.decode(negated).tree_scores.sum())


def _check_trees(case: Case, derivation: Derivation) -> None:
    search = derivation.search
    scores, vectors = to_numpy(derivation.merges.scores), to_numpy(derivation.merges.vectors)
    for index, merges in enumerate(case.merges(derivation)):
        item, network = case.inputs[index], PlainNetwork(search, index)
        joins = len(components(item, frozenset(range(len(item))))) - 1
        for place, (number, merge) in enumerate(merges.items()):
            is_join = place >= len(merges) - joins
            assert is_join == (network.score(merge) == -math.inf), "only components join unlinked"
            if search.batch.is_chain:
                assert max(leaves_of(merge[0])) < min(leaves_of(merge[1])), "a chain lost its order"
            assert_allclose(scores[number], network.score(merge), atol=1e-3, err_msg="score")
            vector = vectors[search.batch.n_leaves + number]
            assert_allclose(vector, network.vector(merge), atol=1e-3, err_msg="vector")


def _check_wrong_merges(case: Case, derivation: Derivation, decoder: Decoder, cost: float) -> None:
    wrong, joins = to_numpy(derivation.wrong), to_numpy(derivation.is_join)
    for index, merges in enumerate(case.merges(derivation)):
        reference = PlainReference(case.inputs[index], case.correct[index])
        is_wrong = reference.is_wrong if decoder.pools_regions else reference.crosses
        for number, merge in merges.items():
            assert wrong[number] == (is_wrong(merge) and not joins[number]), (
                f"{merge} is marked as {'wrong' if wrong[number] else 'right'}, and is not"
            )
    assert cost > HELD or not wrong.any(), (
        "a held search made a wrong merge: add `cost` to the score of each pair that is wrong, "
        "and make no wrong merge while its input has a right one left"
    )
