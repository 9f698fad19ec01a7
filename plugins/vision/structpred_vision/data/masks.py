"""Maps with a whole number at each pixel: class masks, instance masks and segment maps."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps

from structpred import StructpredError
from structpred.files import read_text
from structpred_vision.images import Photo, Size, deep_tiff, opened
from structpred_vision.regions import count_by_segment

from .legend import MAX_CLASS_ID, Legend

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif", ".txt", ".npy")
VOID = -1


@dataclass(frozen=True, eq=False)
class Mask:
    """A map kept as row-major runs of equal values, so that a data set's masks fit in memory.

    Attributes:
        size: Its width and height.
        values: [runs].
        lengths: [runs].
        palette: The index of each color that occurs, where the values are a palette's indices.
    """

    size: Size
    values: NDArray[np.int64]
    lengths: NDArray[np.int64]
    palette: Mapping[int, int] = field(default_factory=dict)

    @classmethod
    def of(cls, array: NDArray[Any]) -> "Mask":
        """From a [height, width] `array` of whole numbers."""
        flat = array.ravel()
        starts = np.append(0, np.flatnonzero(flat[1:] != flat[:-1]) + 1)
        size = array.shape[1], array.shape[0]
        return cls(size, flat[starts].astype(np.int64), np.diff(starts, append=flat.size))

    @cached_property
    def distinct(self) -> frozenset[int]:
        """The values that occur."""
        return frozenset(np.unique(self.values).tolist())

    def array(self) -> NDArray[np.int32]:
        """[height, width]: the value at each pixel."""
        return self.values.astype(np.int32).repeat(self.lengths).reshape(self.size[::-1])

    def counts(self, segments: NDArray[np.int32]) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """The distinct [values], and their [segments, values] areas in a map of any size."""
        values, codes = np.unique(self.values, return_inverse=True)
        return values, count_by_segment(segments, replace(self, values=codes).array(), len(values))

    def majority(self, segments: NDArray[np.int32]) -> NDArray[np.int64]:
        """[segments]: each one's commonest value, which is void only if most of it is."""
        values, counts = self.counts(segments)
        labeled = counts * (values != VOID)
        is_void = 2 * labeled.sum(axis=1) < counts.sum(axis=1)
        return np.where(is_void, VOID, values[labeled.argmax(axis=1)])

    def voided(self, void: Sequence[int]) -> "Mask":
        """A copy with -1 in place of the negative values and those in `void`."""
        is_void = (self.values < 0) | np.isin(self.values, void)
        return replace(self, values=np.where(is_void, VOID, self.values))


def read_mask(path: Path) -> Mask:
    """The map at `path`, whose values are only told apart. A color counts as a number."""
    return Mask.of(_read(path)[0])


def read_class_mask(path: Path, legend: Legend) -> Mask:
    """The map of class ids at `path`. Colors are looked up in `legend`, and void becomes -1."""
    array, palette = _read(path)
    mask = Mask.of(array)
    if palette is not None:
        values, runs = np.unique(mask.values, return_inverse=True)
        colors = (palette[values] if palette.size else values).tolist()
        if (ids := _ids_by_color(path, colors, palette, legend)) is None:
            uses, used = Counter(palette.tolist()), zip(colors, values.tolist(), strict=True)
            mask = replace(mask, palette={c: index for c, index in used if uses[c] == 1})
        else:
            mask = replace(mask, values=np.array(ids)[runs])
    mask = mask.voided(legend.void)
    if mask.values.max() > MAX_CLASS_ID:
        raise StructpredError(f"{path}: class ids go up to {MAX_CLASS_ID}, not {mask.values.max()}")
    return mask


def read_ade20k_mask(path: Path, legend: Legend) -> Mask:
    """The class ids in a `_seg.png` of the full ADE20K, whose blue band tells objects apart."""
    mask = read_mask(path)
    red, green = mask.values >> 16, mask.values >> 8 & 255
    return replace(mask, values=red // 10 * 256 + green).voided(legend.void)


def _ids_by_color(
    path: Path, colors: list[int], palette: NDArray[Any], legend: Legend
) -> list[int] | None:
    """The id of each of a mask's colors, or None where its palette's indices are the ids."""
    id_of = {color: class_id for class_id, color in legend.colors.items()}
    if all(color in id_of for color in colors):
        return [id_of[color] for color in colors]
    shown = palette if palette.size else np.array(colors)
    if (shown == (shown & 255) * 0x010101).all():
        if not palette.size or _levels_are_ids(path, palette & 255, legend):
            return [color & 255 for color in colors]
    elif not palette.size:
        unknown = next(color for color in colors if color not in id_of)
        raise StructpredError(
            f"{path}: no class has the color #{unknown:06x}; "
            f"add a line such as 'sky #{unknown:06x}' to classes.txt"
        )
    return None


def _levels_are_ids(path: Path, palette: NDArray[Any], legend: Legend) -> bool:
    """A gray palette may hold the ids of a gray image, or only make its indices visible."""
    levels = np.trim_zeros(palette, "b").tolist() or [0]  # writers pad a palette with black
    if levels == list(range(len(levels))):
        return False
    named = {*legend.names, *legend.void, 255}
    levels_fit, indices_fit = named >= set(levels), named >= set(range(len(levels)))
    if legend.names and levels_fit != indices_fit:
        return levels_fit
    if path.suffix.lower() == ".gif":  # it has no other way to hold a gray image
        return True
    if levels == [0, 255]:
        return False
    raise StructpredError(
        f"{path}: its class ids could be the indices 0 to {len(levels) - 1} of its palette, or the "
        f"gray levels {', '.join(map(str, levels[:8]))}; save it without a palette, or give each "
        "class its color in classes.txt"
    )


def read_segments(photo: Photo, size: Size) -> NDArray[Any]:
    """The [height, width] segment map of a `photo` of this `size`.

    It is the photo's own, or `NAME.segments.png` beside it, or `../segments/NAME.png`.
    """
    given = photo.segments
    if given is None and isinstance(photo.source, Path):
        given = next(filter(Path.is_file, _segment_files(photo.source.absolute())), None)
    if given is None:
        raise StructpredError(
            f"{photo} has no segment map: put NAME.png in a folder segments/ beside images/, "
            "or NAME.segments.png beside the image"
        )
    array = _read(given)[0] if isinstance(given, Path) else np.asarray(given)
    if array.ndim != 2:
        raise StructpredError(f"a segment map is [height, width], not of shape {array.shape}")
    name = given if isinstance(given, Path) else "the segment map"
    check_size(name, (array.shape[1], array.shape[0]), photo, size)
    return array


def _segment_files(image: Path) -> Iterator[Path]:
    places = [image.with_suffix(".segments.png")]
    for folder in image.parents:
        if folder.name.lower() == "images":
            places.append(folder.with_name("segments") / image.relative_to(folder))
    for place, suffix in product(places, MASK_SUFFIXES):
        yield from (place.with_suffix(suffix), place.with_suffix(suffix.upper()))


def check_size(path: Path | str, size: Size, image: object, expected: Size) -> None:
    """Refuses the map at `path` unless its `size` is the `expected` one of `image`."""
    if size != expected:
        hint = " when upright" if size == expected[::-1] else ""
        raise StructpredError(
            f"{path} is {size[0]} x {size[1]}, but {image} is {expected[0]} x {expected[1]}{hint}"
        )


def _read(path: Path) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """The values, and the color of each if they have any: empty where they are colors."""
    if path.suffix.lower() in (".txt", ".npy"):
        return _read_numbers(path), None
    if deep := deep_tiff(path):
        return _whole(deep.values, path), None
    with opened(path) as file:
        image = ImageOps.exif_transpose(file)
        if image.mode in ("RGB", "RGBA"):
            return _pack(np.asarray(image)), np.empty(0)
        if image.mode == "P":
            colors, given = np.zeros(256 * 3, np.uint8), image.getpalette() or []
            colors[: len(given)] = given
            return np.asarray(image), _pack(colors.reshape(256, 3))
        return _whole(np.asarray(image.getchannel(0) if image.mode == "LA" else image), path), None


def _pack(colors: NDArray[Any]) -> NDArray[Any]:
    red, green, blue = (colors[..., band].astype(np.int32) for band in range(3))
    return red << 16 | green << 8 | blue


def _read_numbers(path: Path) -> NDArray[Any]:
    try:
        if path.suffix.lower() == ".npy":
            return _whole(np.load(path, mmap_mode="r", allow_pickle=False), path)
        text = read_text(path).replace(",", " ").replace(";", " ")
        if not text or text.isspace():
            raise ValueError("it is empty")
        try:
            return np.loadtxt(text.splitlines(), np.int32, comments=None, ndmin=2)
        except ValueError:  # numpy.savetxt writes 1.0e+00, which is slower to read
            return _whole(np.loadtxt(text.splitlines(), ndmin=2), path)
    except StructpredError:
        raise
    except (OSError, ValueError, EOFError) as error:
        cause = str(error).partition(";")[0]
        raise StructpredError(f"{path}: not a table of whole numbers: {cause}") from error


def _whole(array: NDArray[Any], path: Path) -> NDArray[Any]:
    if array.ndim == 2 and array.size and array.dtype.kind in "biuf":
        if array.dtype.kind != "f":
            return array
        if (np.abs(array) < 2**31).all() and (array == np.rint(array)).all():
            return array.astype(np.int32)
    raise StructpredError(f"{path}: a mask must have one whole number at each pixel")
