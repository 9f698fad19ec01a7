"""Constituency parsing: from text to tagged and labeled trees."""

from pathlib import Path

from structpred import hookimpl


@hookimpl
def structpred_modalities() -> dict[str, str]:
    return {"language": "structpred_language.modality:Language"}


@hookimpl
def structpred_featurizers() -> dict[str, str]:
    return {
        "words": "structpred_language.lookups:WordLookups",
        "words-pretrained": "structpred_language.pretrained:PretrainedWords",
    }


@hookimpl
def structpred_losses() -> dict[str, str]:
    return {"correct-tree-margin": "structpred_language.losses:CorrectTreeMargin"}


@hookimpl
def structpred_models() -> dict[str, Path]:
    return {
        name: Path(__file__).with_name(f"{name}.safetensors")
        for name in ("english", "english-large")
    }
