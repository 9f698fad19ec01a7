import pytest

from caption.toy import SMALL, ToyPatches, write_coco
from structpred import registry
from structpred_caption.modality import Captioner


@pytest.fixture(scope="module")
def toy_plugin():
    plugin = registry.Plugin("toy", "toy", {"featurizer": {"toy-patches": ToyPatches}})
    registry.plugins().append(plugin)
    yield
    if plugin in registry.plugins():
        registry.plugins().remove(plugin)


@pytest.fixture(scope="session")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("squares")
    for seed, (split, count) in enumerate({"train": 48, "dev": 32, "test": 8}.items()):
        write_coco(folder / f"{split}.json", count, seed)
    return folder


@pytest.fixture(scope="module")
def model(toy_plugin, world):
    model = Captioner.create(None, SMALL, device="cpu")
    return model.fit(*(model.read_examples([world / f"{s}.json"]) for s in ("train", "dev")))


@pytest.fixture(scope="module")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "squares.safetensors"
    model.save(path)
    return path
