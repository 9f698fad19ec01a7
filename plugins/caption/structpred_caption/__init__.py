"""Caption images, with every word grounded in a region."""

from pathlib import Path

from structpred import hookimpl


@hookimpl
def structpred_modalities() -> dict[str, str]:
    """Registers the modality `caption`."""
    return {"caption": "structpred_caption.modality:Captioner"}


@hookimpl
def structpred_models() -> dict[str, Path]:
    """Registers the bundled model `captions`."""
    return {"captions": Path(__file__).with_name("captions.safetensors")}
