"""The core's own decoders, losses and trainers, offered as any plugin's are."""

from .hooks import hookimpl


@hookimpl
def structpred_decoders() -> dict[str, str]:
    return {
        "greedy": "structpred.decoders:Greedy",
        "beam": "structpred.decoders:Beam",
        "rounds": "structpred.decoders:Rounds",
    }


@hookimpl
def structpred_losses() -> dict[str, str]:
    return {"margin": "structpred.losses:StructuredMargin", "merge": "structpred.losses:MergeLoss"}


@hookimpl
def structpred_trainers() -> dict[str, str]:
    return {
        "adam": "structpred.training.trainers:Adam",
        "lbfgs": "structpred.training.trainers:LBFGS",
    }
