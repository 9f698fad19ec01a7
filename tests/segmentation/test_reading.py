import json
import pickle

import numpy as np
import pytest
import tifffile
from PIL import Image

import structpred as sp
from structpred_vision.segmentation import Scan
from structpred_vision.segmentation.reading.raster import blocks_of
from structpred_vision.segmentation.reading.scans import open_labels

VALUES = np.random.default_rng(0).integers(4096, size=(2, 5, 6, 7), dtype=np.uint16)  # CZYX
SIZES = {
    "PhysicalSizeZ": 40,
    "PhysicalSizeZUnit": "nm",
    "PhysicalSizeY": 4e-3,
    "PhysicalSizeX": 4e-3,
}
VOXEL = 0.04, 0.004, 0.004


def anything(shape, channels):
    return True


def ome_tiff(path):
    metadata = {"axes": "CZYX", **SIZES}
    tifffile.imwrite(path, VALUES, ome=True, metadata=metadata, compression="zlib")


def imagej(path):
    metadata = {"axes": "ZCYX", "spacing": 0.04, "unit": "um"}
    stack = VALUES.swapaxes(0, 1)
    tifffile.imwrite(
        path, stack, imagej=True, resolution=(250, 250), metadata=metadata, byteorder=">"
    )


def ilastik(path):
    with pytest.importorskip("h5py").File(path, "w") as file:
        array = file.create_dataset("a/b", data=np.moveaxis(VALUES, 0, -1)[None], chunks=True)
        array.attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in "tzyxc"]})
        array.attrs["element_size_um"] = VOXEL


def ome_zarr(path):
    group = pytest.importorskip("zarr").open_group(path, mode="w")
    group["0"], group["1"] = VALUES, VALUES[..., ::2, ::2]
    axes = [{"name": "c", "type": "channel"}, *({"name": k, "unit": "micrometer"} for k in "zyx")]
    scale = [{"type": "scale", "scale": [1, *VOXEL]}]
    levels = [{"path": "0", "coordinateTransformations": scale}, {"path": "1"}]
    group.attrs["ome"] = {"multiscales": [{"axes": axes, "datasets": levels}]}


@pytest.mark.parametrize(
    ("name", "write"),
    [("a.ome.tif", ome_tiff), ("a.TIF", imagej), ("a.h5", ilastik), ("a.zarr", ome_zarr)],
)
def test_a_file_gives_its_axes_and_voxel_size(tmp_path, name, write):
    write(tmp_path / name)
    image = pickle.loads(pickle.dumps(Scan(tmp_path / name).raster(anything, "")))
    assert (image.shape, image.channels) == ((5, 6, 7), 2)
    assert image.voxel_size == pytest.approx(VOXEL)
    for box in blocks_of(image.shape, 30):
        assert (image.read(box) == VALUES[:, *box]).all()


def test_a_stack_saved_page_by_page_is_one_volume(tmp_path):
    for plane in VALUES[0]:
        tifffile.imwrite(tmp_path / "appended.tif", plane, append=True)
    first, *rest = map(Image.fromarray, VALUES[0])
    first.save(tmp_path / "pillow.tif", save_all=True, append_images=rest)
    for name in ("appended.tif", "pillow.tif"):
        assert (open_labels(tmp_path / name)[0].read_ids() == VALUES[0]).all()


def test_stanfords_layers_have_no_background(tmp_path):
    (tmp_path / "a.layers.txt").write_text("0 0 -1\n1 2 2\n")
    assert open_labels(tmp_path / "a.layers.txt")[0].read_ids().tolist() == [
        [[1, 1, -1], [2, 3, 3]]
    ]


def test_axes_in_doubt_are_asked_for():
    with pytest.raises(sp.StructpredError, match="axes=CZYX or --set axes=ZCYX"):
        Scan(VALUES[:, :2]).raster(lambda shape, _: shape == (2, 6, 7), "")
    image = Scan(VALUES, axes="zcyx").raster(anything, "")
    assert (image.read() == VALUES.swapaxes(0, 1)).all()
    assert Scan(VALUES).raster(lambda _, channels: channels == 2, "").axes == "CZYX"


@pytest.mark.parametrize(
    ("array", "axes", "cause"),
    [
        (VALUES, "ZYX", "does not fit"),
        (VALUES, "TZYX", "time series"),
        (VALUES, "ABYX", "one letter of TCZYX"),
        (np.zeros(5), None, "2 or 3 axes of space"),
        (np.zeros((0, 5)), None, "is empty"),
    ],
)
def test_what_is_no_image_is_refused(array, axes, cause):
    with pytest.raises(sp.StructpredError, match=cause):
        Scan(array, axes=axes).raster(anything, "")


def test_one_of_several_arrays_must_be_named(tmp_path):
    with pytest.importorskip("h5py").File(tmp_path / "a.h5", "w") as file:
        file["raw"], file["labels/cells"] = VALUES[0], VALUES[1]
    with pytest.raises(sp.StructpredError, match=r"\(labels/cells, raw\).*dataset="):
        open_labels(tmp_path / "a.h5")
    assert (open_labels(tmp_path / "a.h5", "other,/labels/cells")[0].read_ids() == VALUES[1]).all()


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"compression": "zlib"}, {"ome": True}])
def test_a_cut_file_is_refused(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, np.tile(VALUES[0], (1, 9, 9)), **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(sp.StructpredError, match=r"a\.tif"):
        open_labels(path)[0].read_ids()


@pytest.mark.parametrize("shape", [(1, 50, 3), (7, 9, 11), (2, 2, 100)])
def test_blocks_tile_a_volume(shape):
    seen = np.zeros(shape, int)
    for box in blocks_of(shape, 40):
        seen[box] += 1
        assert 0 < seen[box].size <= 60
    assert (seen == 1).all()
