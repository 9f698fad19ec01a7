"""Parse, label, classify and search scenes."""

from pathlib import Path

from structpred import hookimpl


@hookimpl
def structpred_modalities() -> dict[str, str]:
    return {"vision": "structpred_vision.modality:Vision"}


@hookimpl
def structpred_featurizers() -> dict[str, str]:
    return {
        "image-regions": "structpred_vision.featurizers:RegionFeatures",
        "image-regions-pretrained": "structpred_vision.pretrained:PretrainedRegionFeatures",
        "image-patches": "structpred_vision.pretrained:ImagePatches",
    }


@hookimpl
def structpred_losses() -> dict[str, str]:
    return {"triples": "structpred_vision.triples:TripleHinge"}


@hookimpl
def structpred_models() -> dict[str, Path]:
    return {"scenes": Path(__file__).with_name("scenes.safetensors")}
