import pytest

from structpred_vision.modality import Vision

from .pictures import SMALL, write_folder


@pytest.fixture(scope="session")
def train_folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("train"), range(12), scene_types=True)


@pytest.fixture(scope="session")
def test_folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("test"), range(20, 26), scene_types=True)


@pytest.fixture(scope="session")
def model(train_folder):
    untrained = Vision.create("fast", SMALL, epochs=20, learning_rate=0.01, device="cpu")
    return untrained.fit(untrained.read_examples([train_folder]))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.safetensors"
    model.save(path)
    return str(path)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "mes données", range(3))
