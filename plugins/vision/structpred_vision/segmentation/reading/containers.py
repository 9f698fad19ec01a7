"""HDF5, Zarr and NumPy files."""

import json
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from structpred import StructpredError

from .stored import UNKNOWN, Box, Stored, axis_letters, chosen_dataset, sizes_with_units

_AXES_KEYS = ("axes", "axis_names", "_ARRAY_DIMENSIONS")
_SIZE_KEYS = ("element_size_um", "voxel_size", "resolution")


def open_npy(path: Path, dataset: str | None) -> Stored:
    """A `.npy` file, which says nothing of its axes."""
    return Stored(np.load(path, mmap_mode="r").shape, partial(_read_npy, path))


def open_hdf5(path: Path, dataset: str | None) -> Stored:
    """The array of an HDF5 file. Of several, `dataset` names one."""
    import h5py

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visititems(lambda name, node: names.append(name) if _is_image(node) else None)
        name = chosen_dataset(path, names, dataset)
        array = file[name]
        labels = [dimension.label for dimension in array.dims]
        return _described(array.shape, partial(_read_hdf5, path, name), array.attrs, labels)


def open_zarr(path: Path, dataset: str | None) -> Stored:
    """The array of a Zarr store; of an OME-Zarr image, its finest scale."""
    import zarr

    root: Any = zarr.open(path, mode="r")
    array, name = root, ""
    if isinstance(root, zarr.Group):
        members = dict(root.members(max_depth=None))
        pyramids = {
            key: pyramid
            for key, node in {"": root, **members}.items()
            if (pyramid := _pyramid(node.attrs))
        }
        if "" in pyramids and (dataset or "").strip("/") not in members:
            return _finest(root, pyramids[""])
        plain = [k for k, v in members.items() if _is_image(v) and _parent(k) not in pyramids]
        name = chosen_dataset(path, sorted([*filter(None, pyramids), *plain]), dataset)
        array = members[name]
        if name in pyramids:
            return _finest(array, pyramids[name])
    labels = getattr(array.metadata, "dimension_names", None) or ()
    return _described(array.shape, array.__getitem__, array.attrs, labels)


def _read_npy(path: Path, box: Box) -> NDArray[Any]:
    return np.array(np.load(path, mmap_mode="r")[box])


def _read_hdf5(path: Path, name: str, box: Box) -> NDArray[Any]:
    import h5py

    with h5py.File(path, "r") as file:
        return np.asarray(file[name][box])


def _is_image(node: Any) -> bool:
    return len(getattr(node, "shape", None) or ()) >= 2


def _parent(name: str) -> str:
    return name.rpartition("/")[0]


def _pyramid(attributes: Mapping[str, Any]) -> Any:
    return next(iter(attributes.get("ome", attributes).get("multiscales", ())), None)


def _finest(group: Any, pyramid: Mapping[str, Any]) -> Stored:
    level = pyramid["datasets"][0]
    array = group[level["path"]]
    # Before version 0.3 the axes were always these five, and before 0.4 they were bare names.
    axes = [a if isinstance(a, Mapping) else {"name": a} for a in pyramid.get("axes", "tczyx")]
    letters = axis_letters([a["type"] if a.get("type") == "channel" else a["name"] for a in axes])
    steps = level.get("coordinateTransformations", ())
    scale = next((step["scale"] for step in steps if step["type"] == "scale"), ())
    sizes = {
        letter: (size, axis.get("unit"))
        for letter, axis, size in zip(letters, axes, scale, strict=False)
        if letter in "ZYX"
    }
    return Stored(array.shape, array.__getitem__, letters, *sizes_with_units(sizes))


def _described(
    shape: tuple[int, ...], read: Any, attributes: Mapping[str, Any], labels: Sequence[Any]
) -> Stored:
    """With the attributes that ilastik, xarray, Fiji and the CREMI tools write."""
    names = next((attributes[key] for key in _AXES_KEYS if key in attributes), labels)
    if "axistags" in attributes:
        names = [axis["key"] for axis in json.loads(attributes["axistags"])["axes"]]
    names = [_text(name) for name in _text(names)]
    if len(names) not in (0, len(shape)):
        raise StructpredError(f"the file names {len(names)} axes, but its array has {len(shape)}")
    key = next((key for key in _SIZE_KEYS if np.ndim(attributes.get(key, 0))), None)
    unit = "um" if key == "element_size_um" else _text(attributes.get("unit", ""))
    # Sizes are listed in the array's order, and counted here from its last axis of space.
    sizes = {
        f"{UNKNOWN}{place}": (size, unit)
        for place, size in enumerate(attributes[key][::-1] if key else ())
    }
    return Stored(tuple(shape), read, axis_letters(names), *sizes_with_units(sizes))


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value
