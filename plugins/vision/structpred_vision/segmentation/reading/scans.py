"""What users give: an image with what they know of it, and label maps."""

import os
import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from structpred import StructpredError
from structpred.files import fingerprint
from structpred_vision.data.masks import Mask, read_mask
from structpred_vision.images import IMAGE_SUFFIXES, Photo, opened

from .axes import Fits, checked_axes, extent, in_words, long_axes, readings
from .containers import open_hdf5, open_npy, open_zarr
from .raster import Raster, voxel_size_of
from .stored import UNKNOWN, Box, Stored, chosen_dataset, naming_faults

_TIFF = (".tif", ".tiff")
_CONTAINERS: dict[str, Callable[[Path, str | None], Stored]] = {
    ".npy": open_npy,
    ".zarr": open_zarr,
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], open_hdf5),
}
SUFFIXES = (*IMAGE_SUFFIXES, *_CONTAINERS)
LABEL_SUFFIXES = (".png", *_TIFF, ".bmp", ".gif", ".txt", ".mat", *_CONTAINERS)


@dataclass(frozen=True, eq=False)
class Scan:
    """An image or a volume, with what you know about it.

    Attributes:
        source: A path, a PIL image, or an array. HDF5, Zarr and Dask arrays are read in blocks.
        segments: Fragments of your own, as a path or an array of whole numbers.
        axes: A letter of CZYX for each axis, where the shape leaves a doubt.
        voxel_size: Along each axis of space, in the array's order.
        dataset: Which array to read, in a file with several.
    """

    source: Any
    segments: Any = None
    axes: str | None = None
    voxel_size: Sequence[float] | None = None
    dataset: str | None = None

    @classmethod
    def of(cls, item: Any) -> "Scan":
        """An item of any accepted kind, as a `Scan`."""
        if isinstance(item, Photo):
            return cls(item.source, item.segments)
        return item if isinstance(item, Scan) else cls(item)

    def __post_init__(self) -> None:
        for field in ("source", "segments"):
            if isinstance(value := getattr(self, field), str | os.PathLike):
                object.__setattr__(self, field, Path(value))
        if self.voxel_size is not None:
            object.__setattr__(self, "voxel_size", tuple(map(float, self.voxel_size)))
        if self.axes is not None:
            object.__setattr__(self, "axes", checked_axes(self.axes))

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else "the image"

    @property
    def fingerprint(self) -> Hashable:
        """What copies of one image share, so that they stay on one side of a split."""
        return fingerprint(self.source)

    @property
    def is_picture(self) -> bool:
        """Whether it is in a format that holds nothing but one picture, such as JPEG."""
        if isinstance(self.source, Path):
            return self.source.suffix.lower() not in (*_TIFF, *_CONTAINERS)
        return isinstance(self.source, Image.Image | bytes) and not self.is_tiff

    @property
    def is_tiff(self) -> bool:
        """Whether it is a TIFF file, or the bytes of one."""
        if isinstance(self.source, bytes):
            return bool(re.match(rb"II[*+]\0|MM\0[*+]", self.source))
        return isinstance(self.source, Path) and self.source.suffix.lower() in _TIFF

    def raster(self, fits: Fits, wanted: str, usual: str | None = None) -> Raster:
        """Opens it, under the one reading of its axes that `fits`.

        Args:
            fits: What is known of it from elsewhere.
            wanted: That in words, as in "its labels are 50 x 60".
            usual: The reading to take if several fit.
        """
        stored = _picture(self.source) if self.is_picture else _open(self.source, self.dataset)
        given = None if self.is_picture else self.axes
        if 0 in stored.shape:
            raise StructpredError(f"{self} is empty")
        options = {
            axes: extent(stored.shape, axes)
            for axes in readings(str(self), stored.shape, stored.axes, given)
        }
        if self.is_picture and "YX" in options and not fits(stored.shape, 1):
            options["YX"] = stored.shape, 3 if fits(stored.shape, 3) else 1  # gray among colored
        fitting = [axes for axes, found in options.items() if fits(*found)]
        if not fitting:
            axes, (shape, channels) = min(options.items(), key=_plausibility)
            raise StructpredError(
                f"{self} is {' x '.join(map(str, shape))}, {in_words(len(shape), channels)}, "
                f"but {wanted}"
                + ("" if self.is_picture else f". If its axes are not {axes}, set axes")
            )
        if len(fitting) > 1 and usual not in fitting:
            raise StructpredError(
                f"{self} has the shape {stored.shape}, and does not say what its axes are: "
                f"choose {' or '.join(f'--set axes={axes}' for axes in fitting)}"
            )
        axes = usual if usual in fitting else fitting[0]
        space = axes.replace("C", "")
        size = tuple(self.voxel_size or ()) or voxel_size_of(stored, space)
        if size is not None and (len(size) != len(space) or not min(size) > 0):
            raise StructpredError(f"voxel_size needs {len(space)} positive numbers for {self}")
        stored = replace(stored, in_micrometers=stored.in_micrometers and not self.voxel_size)
        return Raster(str(self), stored, axes, options[axes][1], size)

    def segment_map(self, shape: tuple[int, ...]) -> Raster | None:
        """Opens the fragments that were given, if any, which must have this shape."""
        if self.segments is None:
            return None
        [segments, *others] = open_labels(self.segments, self.dataset, "the segment map")
        if others or segments.shape != shape:
            raise StructpredError(
                f"{segments.name} has the shape {segments.shape}, but {self} has {shape}"
            )
        return segments


def open_labels(
    source: Any, dataset: str | None = None, name: str = "the label map"
) -> list[Raster]:
    """The maps of whole numbers in a file or an array. Only BSDS's `.mat` files hold several."""
    if isinstance(source, str | os.PathLike):
        source = Path(source)
        name, suffix = str(source), source.suffix.lower()
        if suffix == ".mat":
            return [_label_map(name, _packed(array)) for array in _read_mat(source, dataset)]
        stored = _open(source, dataset) if suffix in (*_TIFF, *_CONTAINERS) else None
        if stored is None or stored.axes == "YXS":
            ids = read_mask(source).array()
            # Stanford's layers count from 0, and have no background.
            stored = _packed(ids + (ids >= 0) if name.lower().endswith(".layers.txt") else ids)
        return [_label_map(name, stored)]
    return [_label_map(name, _open(source, dataset))]


def _label_map(name: str, stored: Stored) -> Raster:
    kept = long_axes(stored.shape)
    if len(kept) not in (2, 3) or 0 in stored.shape:
        raise StructpredError(f"{name} must be 2-D or 3-D, not of shape {stored.shape}")
    stated = "".join(stored.axes[axis] for axis in kept) if stored.axes else UNKNOWN
    return Raster(name, stored, stated if sorted(stated) == list("XYZ") else "ZYX"[-len(kept) :])


def _plausibility(option: tuple[str, tuple[tuple[int, ...], int]]) -> tuple[bool, int]:
    """Orders the readings for a message: few channels first, and then none."""
    _, (_, channels) = option
    return not 2 <= channels <= 4, channels


def _open(source: Any, dataset: str | None) -> Stored:
    if not isinstance(source, Path | bytes):
        with naming_faults("the array"):
            return Stored.of(source if hasattr(source, "chunks") else np.asarray(source))
    with naming_faults(source if isinstance(source, Path) else "the input"):
        if isinstance(source, Path) and source.suffix.lower() in _CONTAINERS:
            return _CONTAINERS[source.suffix.lower()](source.absolute(), dataset)
        from .tiff import open_tiff  # tifffile takes a while to import

        return open_tiff(source.absolute() if isinstance(source, Path) else source, dataset)


def _picture(source: Any) -> Stored:
    """A picture at its full size and depth. One with no color has one channel."""
    if isinstance(source, Image.Image):
        return _pixels(source)
    with opened(source) as image:
        if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
            raise StructpredError(f"{Photo(source)} has several frames: save a stack as TIFF")
        return _pixels(image)


def _pixels(image: Image.Image) -> Stored:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")) or image.mode == "L":
        return Stored.of(np.asarray(image), "YX")
    colors = np.asarray(image.convert("RGB"))
    is_gray = (colors == colors[..., :1]).all()
    return Stored.of(colors[..., 0], "YX") if is_gray else Stored.of(colors, "YXS")


def _packed(array: NDArray[Any]) -> Stored:
    """A 2-D map of whole numbers as runs, so that a data set's maps fit in memory."""
    if array.ndim != 2 or array.dtype.kind not in "iu" or not array.size:
        return Stored.of(array)
    return Stored(array.shape, partial(_unpacked, Mask.of(array)))


def _unpacked(runs: Mask, box: Box) -> NDArray[Any]:
    return runs.array()[box]


def _read_mat(path: Path, dataset: str | None) -> list[NDArray[Any]]:
    from scipy.io import loadmat

    with naming_faults(path):
        variables = loadmat(path)
        if "groundTruth" in variables:
            return [person["Segmentation"].item() for person in variables["groundTruth"].ravel()]
    maps = [name for name, value in variables.items() if min(np.shape(value) or (0,)) > 1]
    return [variables[chosen_dataset(path, maps, dataset)]]
