"""Parse, label and search scenes, and segment photos and volumes into objects."""

from pathlib import Path

from structpred import hookimpl


@hookimpl
def structpred_modalities() -> dict[str, str]:
    return {
        "vision": "structpred_vision.modality:Vision",
        "segmentation": "structpred_vision.segmentation.modality:Segmenter",
    }


@hookimpl
def structpred_featurizers() -> dict[str, str]:
    features, segmentation = "structpred_vision.features", "structpred_vision.segmentation"
    return {
        "image-regions": f"{features}.featurizers:RegionFeatures",
        "image-regions-pretrained": f"{features}.pretrained:PretrainedRegionFeatures",
        "image-patches": f"{features}.pretrained:ImagePatches",
        "photo": f"{segmentation}.photos.featurizer:PhotoFeatures",
        "photo-pretrained": f"{segmentation}.photos.pretrained:PretrainedPhotoFeatures",
        "voxels": f"{segmentation}.voxels.featurizer:VoxelFeatures",
    }


@hookimpl
def structpred_losses() -> dict[str, str]:
    return {"triples": "structpred_vision.triples:TripleHinge"}


@hookimpl
def structpred_models() -> dict[str, Path]:
    return {name: Path(__file__).with_name(f"{name}.safetensors") for name in ("scenes", "regions")}
