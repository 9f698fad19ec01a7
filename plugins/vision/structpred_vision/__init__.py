"""Parse, label, classify and search scenes."""

from pathlib import Path

from structpred import hookimpl


@hookimpl
def structpred_modalities() -> dict[str, str]:
    return {"vision": "structpred_vision.modality:Vision"}


@hookimpl
def structpred_featurizers() -> dict[str, str]:
    features = "structpred_vision.features"
    return {
        "image-regions": f"{features}.featurizers:RegionFeatures",
        "image-regions-pretrained": f"{features}.pretrained:PretrainedRegionFeatures",
        "image-patches": f"{features}.pretrained:ImagePatches",
    }


@hookimpl
def structpred_losses() -> dict[str, str]:
    return {"triples": "structpred_vision.triples:TripleHinge"}


@hookimpl
def structpred_models() -> dict[str, Path]:
    return {"scenes": Path(__file__).with_name("scenes.safetensors")}
