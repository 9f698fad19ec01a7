import io
import json

import numpy as np
import pytest
import tifffile
from scipy import ndimage
from skimage.measure import label
from skimage.metrics import variation_of_information
from skimage.segmentation import find_boundaries

import structpred as sp
from structpred.cli import run
from structpred_vision.regions import RegionGraph
from structpred_vision.regions.smoothing import blur
from structpred_vision.regions.watershed import watershed
from structpred_vision.segmentation import Scan
from structpred_vision.segmentation.voxels import blocks
from structpred_vision.segmentation.voxels.tallies import Tally

from .conftest import SMALL, train
from .scenes import foam, nuclei


def vi(truth, guess):
    return variation_of_information(truth, guess).sum()


def test_blur_is_gaussian():
    values = foam(0)[0]
    expected = ndimage.gaussian_filter(values, (2, 0, 0.8), mode="nearest", radius=(5, 0, 2))
    assert blur(values, (2, 0, 0.8)) == pytest.approx(expected, abs=1e-5)


def test_basins_are_connected_and_join_by_depth_and_size():
    heights = np.array([[0, 0.1, 0.3, 0.25, 0.25, 0.25, 0.9, 0.2, 0.8, 0.1, 0, 0]])
    assert watershed(heights).tolist() == [[0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 3]]
    assert watershed(heights, depth=0.1).tolist() == [[0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 2]]
    assert watershed(heights, smallest=3).tolist() == [[0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 2, 2]]
    basins = watershed(foam(0)[0], 0.05, 20)
    assert label(basins + 1, connectivity=1).max() == basins.max() + 1
    planes = watershed(foam(0)[0], 0.05, 20, in_planes=True)
    assert not set(planes[0].ravel()) & set(planes[1].ravel())


def test_a_tally_matches_plain_sums():
    random = np.random.default_rng(0)
    fragments = np.repeat([0, 1, 2, 1], [600, 3, 1, 296]).astype(np.int32).reshape(2, 3, 150)
    maps = random.integers(256, size=(3, *fragments.shape), dtype=np.uint8)
    maps[0] = 255
    tally = Tally.of(fragments, maps, (10, 20, 30))
    for number, sums in enumerate(tally.regions):
        z, y, x = (np.argwhere(fragments == number) + np.array([10, 20, 30])).T
        expected = [len(z), *map(np.sum, (z, y, x, z * z, y * y, x * x, z * y, z * x, y * x))]
        for values in maps[:, fragments == number].astype(int):
            expected += [*np.bincount(values // 32, minlength=8), values.sum(), values @ values]
        assert sums == pytest.approx(expected)
    graph = RegionGraph(fragments)
    assert (tally.pairs == graph.edges).all()
    assert (tally.edges[:, :3].sum(axis=1) == graph.boundaries).all()


def test_one_volume_is_enough_whatever_the_next_ones_depth_or_polarity(volume_model):
    model, (values, truth) = sp.load(volume_model), foam(1, (24, 30, 44))
    [result] = model.predict([values])
    assert vi(truth, result.labels) < 0.6
    halved = 2 * result.fragments + (np.arange(44) < 20)
    assert vi(truth, model.segment(Scan(values, halved))) < 0.6 < vi(truth, halved)
    assert result.labels.min() == 1
    for copy in (np.uint8(values * 255 + 0.5), np.uint16(values * 4095), np.float64(values)):
        assert vi(result.labels, model.segment(copy)) < 0.15
    with pytest.warns(UserWarning, match="read as a negative"):
        assert vi(result.labels, model.segment(1 - values)) < 0.15
    assert model.segment(values, count=3).max() == 3
    assert model.segment(np.zeros((5, 6, 7))).tolist() == np.ones((5, 6, 7)).tolist()


def test_dark_boundaries_and_affinities_are_learned():
    def affinities(seed):
        values, truth = foam(seed)
        pairs = [np.maximum(values, np.roll(values, 1, axis)) for axis in range(3)]
        return np.uint8(255 - 255 * np.array(pairs)), truth

    values, truth = affinities(1)
    assert vi(truth, train([affinities(0)]).segment(values)) < 0.8


def test_the_background_stays_zero_and_is_not_counted():
    model, (values, truth) = train(map(nuclei, range(3))), nuclei(9)
    labels = model.segment(values)
    assert ((labels == 0) == (truth == 0)).mean() > 0.96
    assert labels.max() == 5 == model.segment(values, count=5).max()
    assert model.describe()["background"]
    assert not train([(values, truth + 1)], epochs=1).describe()["background"]


def test_blocks_give_the_graph_of_the_whole(volume_model, monkeypatch):
    values, _ = foam(2)
    scan = Scan(values, watershed(values, 0.05, 30).astype(np.uint64) * 2**40)
    [whole] = sp.load(volume_model).predict([scan])
    monkeypatch.setattr(blocks, "_COMPRESSED_ABOVE", 0)
    monkeypatch.setattr(blocks, "_MARGIN", 20)
    model = sp.load(volume_model, block_cells=4096)
    [parts] = model.predict([scan])
    assert len(parts.graph.fragments.blocks) >= 8
    assert (parts.graph.edges == whole.graph.edges).all()
    assert parts.graph.features == pytest.approx(whole.graph.features, abs=0.02)
    assert parts.graph.edge_features == pytest.approx(whole.graph.edge_features, abs=0.02)
    written = tifffile.imread(io.BytesIO(model.formats["labels"].render(parts)))
    assert (written == parts.labels).all()
    assert vi(whole.labels, written) < 0.01


def test_watershed_lines_are_no_fragment(volume_model):
    values, truth = foam(2, (30, 50, 50))
    lined = np.where(find_boundaries(truth, mode="outer"), 0, truth)
    [result] = sp.load(volume_model).predict([Scan(values, lined)])
    assert len(result.graph) == truth.max()
    assert vi(truth, result.fragments) < 0.4


def test_dask_works_on_the_blocks_of_a_file(volume_model, tmp_path):
    distributed = pytest.importorskip("distributed")
    tifffile.imwrite(tmp_path / "a.tif", foam(3)[0], compression="zlib")
    model = sp.load(volume_model, block_cells=8000)
    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": "127.0.0.1:0"}
    local["worker_dashboard_address"] = "127.0.0.1:0"
    with distributed.Client(processes=False, n_workers=1, **local) as client:
        [result] = model.stream([tmp_path / "a.tif"], client)
        tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(tasks.values()) >= len(result.graph.fragments.blocks) > 1
    assert (result.labels == model.segment(foam(3)[0])).all()


def test_thick_sections_are_known_from_the_labels():
    values, truth = (array[::4] for array in foam(0, (48, 40, 40), cells=12))
    assert 2.5 < train([(values, truth)], epochs=1, views=2).featurizer.learned.thickness < 6


def test_seams_do_not_show(volume_model):
    values, truth = foam(3)
    assert vi(truth, sp.load(volume_model, block_cells=8000).segment(values)) < 0.7


def test_the_commands_from_folders_to_figures(tmp_path, capsys):
    for part, seed in {"train": 0, "dev": 1}.items():
        values, truth = foam(seed)
        truth[values > 0.9] = 0
        arrays = {"images": values, "labels": truth, "segments": watershed(values, 0.05, 30)}
        for folder, array in arrays.items():
            (tmp_path / part / folder).mkdir(parents=True)
            sizes = {f"PhysicalSize{axis}": 0.5 for axis in "ZYX"}
            path = tmp_path / part / folder / "a.ome.tif"
            tifffile.imwrite(path, array, metadata={"axes": "ZYX", **sizes})
    model, dev, out = (str(tmp_path / name) for name in ("model", "dev", "out"))
    settings = [
        f"--set={k}={v}" for k, v in (SMALL | {"void": 0, "views": 12, "epochs": 30}).items()
    ]
    assert not run(
        ["train", "segmentation", str(tmp_path / "train"), "--dev", dev, "-o", model, *settings]
    )
    assert not run(["predict", model, dev, "-o", out])
    capsys.readouterr()
    assert not run(["evaluate", model, dev, "--json"])
    assert not run(["score", "segmentation", dev, out, "--json", "--set=void=0"])
    evaluated, scored = map(json.loads, capsys.readouterr().out.splitlines())
    assert evaluated == pytest.approx(scored)
    assert evaluated["vi"] < 0.5
    assert Scan(tmp_path / "out/a.tif").raster(lambda *_: True, "").voxel_size == (0.5, 0.5, 0.5)

    assert not run(["predict", model, dev, "--format=jsonl", "--set=count=4"])
    tree = json.loads(capsys.readouterr().out)
    assert len(tree["nodes"]) == 2 * (arrays["segments"].max() + 1) - 1
    assert sum(tree["nodes"][node]["area"] for node in tree["objects"]) == truth.size
    assert len(tree["objects"]) == 4


@pytest.mark.parametrize(
    ("item", "cause"),
    [
        (np.zeros((8, 9)), "2-D with 1 channel, but this model is for images that are 3-D"),
        (np.full((5, 6, 7), np.nan), "NaN"),
        (Scan(np.zeros((5, 6, 7)), np.zeros((5, 6, 8), int)), "has the shape"),
    ],
)
def test_an_image_of_another_kind_is_refused(volume_model, item, cause):
    with pytest.raises(sp.StructpredError, match=cause):
        sp.load(volume_model).segment(item)


def test_labels_with_nothing_to_learn_are_refused():
    values, truth = foam(0)
    with pytest.raises(sp.StructpredError, match="no boundary between objects"):
        train([(values, truth * 0 + 1)])
    with pytest.raises(sp.StructpredError, match="but the label map is 19 x 36 x 40"):
        train([(values, truth[1:])])
