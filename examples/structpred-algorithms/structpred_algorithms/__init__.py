"""A decoder, a loss and a trainer, written on structpred's documented names alone."""

import structpred as sp


@sp.hookimpl
def structpred_decoders() -> dict[str, str]:
    return {"graph-beam": "structpred_algorithms.graph_beam:GraphBeam"}


@sp.hookimpl
def structpred_losses() -> dict[str, str]:
    return {"perceptron": "structpred_algorithms.perceptron:Perceptron"}


@sp.hookimpl
def structpred_trainers() -> dict[str, str]:
    return {"sgd": "structpred_algorithms.sgd:SGD"}
