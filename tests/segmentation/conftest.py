import pytest

import structpred as sp
from structpred_vision.segmentation import Segmenter

from .scenes import foam, photo

SMALL = {"width": 16, "hidden": 16, "edge_width": 16, "layers": 1}


def train(pairs, **settings):
    examples = [sp.Example(*pair) for pair in pairs]
    return Segmenter.create(None, SMALL, {"views": 24, "epochs": 40}, settings).fit(examples)


@pytest.fixture(scope="session")
def volume_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "volumes.safetensors"
    train([foam(0)]).save(path)
    return path


@pytest.fixture(scope="session")
def photo_model(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "photos.safetensors"
    train(map(photo, range(6)), leaves=30).save(path)
    return path
