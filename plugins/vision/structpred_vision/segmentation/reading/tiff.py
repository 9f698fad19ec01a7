"""TIFF stacks, with the axes and voxel size of OME and ImageJ."""

import io
import math
import struct
import threading
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile
from numpy.typing import NDArray

from structpred import StructpredError

from .stored import Box, Stored, axis_letters, chosen_dataset, sizes_with_units


def open_tiff(source: Path | bytes, dataset: str | None) -> Stored:
    """A TIFF's image. Of several in one file, `dataset` gives the number."""
    with _opened(source) as file:
        # A stack that was appended to page by page has a series for each.
        appended = len(file.series) > 1 and {(s.kind, s.axes) for s in file.series} == _PLANES
    with _opened(source, appended) as file:
        full = [str(n) for n, s in enumerate(file.series) if n == 0 or not s.keyframe.is_reduced]
        name = source if isinstance(source, Path) else Path("the input")
        number = int(chosen_dataset(name, full, dataset))
        series = file.series[number]
        if _is_cut_short(file, series):
            raise StructpredError(f"{name} is cut short, or its description is wrong")
        shape, offset = tuple(series.shape), series.dataoffset
        read: Any = _Pages(source, appended, number, shape, series.keyframe.size)
        if offset is not None and isinstance(source, Path):
            dtype = np.dtype(file.byteorder + series.dtype.char)
            read = partial(_read_mapped, source, dtype, offset, shape)
        return Stored(shape, read, axis_letters(series.axes), *_voxel_size(file, number))


def write_labels(planes: Any, shape: tuple[int, ...], dtype: Any, **metadata: Any) -> bytes:
    """A compressed TIFF of `planes`, which are 2-D arrays. With a voxel size it is an OME-TIFF."""
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        planes,
        shape=shape,
        dtype=dtype,
        photometric="minisblack",
        compression="zlib",
        compressionargs={"level": 1},
        maxworkers=1,
        bigtiff=math.prod(shape) * np.dtype(dtype).itemsize > 2**34,
        ome="PhysicalSizeX" in metadata,
        metadata=metadata,
    )
    return buffer.getvalue()


_PLANES = {("shaped", "YX")}


def _opened(source: Path | bytes, appended: bool = False) -> tifffile.TiffFile:
    file = source if isinstance(source, Path) else io.BytesIO(source)
    return tifffile.TiffFile(file, is_shaped=False if appended else None)


def _is_cut_short(file: tifffile.TiffFile, series: Any) -> bool:
    """tifffile would read the pages that are left as if they were all."""
    handle, layout = file.filehandle, file.tiff
    handle.seek(file.pages.next_page_offset or 0)
    if handle.read(layout.offsetsize) != struct.pack(layout.offsetformat, 0):
        return True  # the last page that can be found points to another
    images = (file.imagej_metadata or {}).get("images")  # a large stack has only one page
    return images is not None and bool(images * file.pages.first.size != series.size)


def _read_mapped(
    path: Path, dtype: np.dtype[Any], offset: int, shape: tuple[int, ...], box: Box
) -> NDArray[Any]:
    # Mapped anew each time, so that what was read does not stay in the process's memory.
    return np.array(np.memmap(path, dtype, "r", offset, shape)[box])


@dataclass(eq=False)
class _Pages:
    """Decodes whole pages, and keeps the last ones: the blocks of one slab share them."""

    source: Path | bytes
    appended: bool
    series: int
    shape: tuple[int, ...]
    page_size: int
    _last: tuple[Any, Any] = None, None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pages, (self.source, self.appended, self.series, self.shape, self.page_size)

    def __call__(self, box: Box) -> NDArray[Any]:
        shape = self.shape
        outer = next(k for k in range(len(shape)) if math.prod(shape[k:]) == self.page_size)
        numbers = np.arange(math.prod(shape[:outer])).reshape(shape[:outer])[box[:outer]]
        with self._lock:
            wanted, pages = self._last
            if wanted != box[:outer]:
                self._last = None, None
                with _opened(self.source, self.appended) as file:
                    pages = file.asarray(np.ravel(numbers).tolist(), series=self.series)
                pages = pages.reshape(*np.shape(numbers), *shape[outer:])
        part: NDArray[Any] = pages[(..., *box[outer:])]
        if part.size < pages.size:
            self._last = box[:outer], pages
        return part


def _voxel_size(file: tifffile.TiffFile, series: int) -> tuple[dict[str, float], bool]:
    if file.is_ome and file.ome_metadata:
        pixels = ElementTree.fromstring(file.ome_metadata).findall(".//{*}Pixels")[series].attrib
        return sizes_with_units(
            {
                axis: (size, pixels.get(f"PhysicalSize{axis}Unit", "um"))
                for axis in "ZYX"
                if (size := pixels.get(f"PhysicalSize{axis}"))
            }
        )
    facts = file.imagej_metadata or {}
    if "unit" not in facts and "spacing" not in facts:
        return {}, False
    unit, (x, y) = facts.get("unit"), file.pages.first.resolution
    return sizes_with_units(
        {
            "Z": (facts.get("spacing", 1), facts.get("zunit", unit)),
            "Y": (1 / y, facts.get("yunit", unit)),
            "X": (1 / x, unit),
        }
    )
