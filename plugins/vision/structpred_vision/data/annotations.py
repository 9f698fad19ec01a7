"""An image's right answer, and what only a whole data set's masks can show."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

import structpred as sp

from .legend import MAX_CLASS_ID, Legend
from .masks import VOID, Mask

_WHITES = (65_535, 255, 1)  # of a black-and-white mask in 16, 8 and 1 bits
_MASKS_INSPECTED = 16
_THIN = 0.05  # the share of a value's pixels that lie inside its areas, and not on their rims


@dataclass(frozen=True, eq=False)
class Annotation:
    """The right answer for an image.

    Attributes:
        classes: Each pixel's class id, or -1 for void.
        legend: What those ids mean.
        instances: Each pixel's object, if the objects are known.
        scene_type: The whole image's type.
        name: The mask's, for messages.
    """

    classes: Mask
    legend: Legend
    instances: Mask | None = None
    scene_type: str | None = None
    name: str = "a mask"

    @classmethod
    def of(cls, reference: object, legend: Legend | None = None) -> "Annotation":
        """`reference` itself, or one made of a [height, width] array of the ids in `legend`."""
        if isinstance(reference, Annotation):
            return reference
        ids, legend = np.asarray(reference), legend or Legend()
        if ids.ndim != 2 or ids.dtype.kind not in "biu" or not ids.size or ids.max() > MAX_CLASS_ID:
            raise sp.StructpredError(f"a mask is [height, width] of class ids up to {MAX_CLASS_ID}")
        return cls(Mask.of(ids).voided(legend.void), legend)

    def voided(self, void: Sequence[int]) -> "Annotation":
        """A copy in which these ids are void too."""
        return replace(self, classes=self.classes.voided(void), legend=self.legend.with_void(void))


def class_ids(annotations: Iterable[Annotation]) -> set[int]:
    """The ids that occur and are not void."""
    return set().union(*(annotation.classes.distinct for annotation in annotations)) - {VOID}


def settled(annotations: Sequence[Annotation], known: Collection[int] = ()) -> list[Annotation]:
    """Checks a data set's masks, and decides what white means in them.

    White is a class in black-and-white masks, and void in any others.

    Args:
        annotations: All of the data set's.
        known: The class ids of the model that they are for, if it is trained.
    """
    _check_palettes(annotations)
    _check_sharp(annotations)
    for white in _WHITES[:2]:
        if _is_void(white, annotations, known):
            annotations = [annotation.voided([white]) for annotation in annotations]
    return with_white_of(annotations, known)


def with_white_of(annotations: Sequence[Annotation], known: Collection[int]) -> list[Annotation]:
    """Gives white in black-and-white masks, be it 1, 255 or 65,535, the id it has in `known`."""
    ids = class_ids(annotations)
    if len(ids - {0}) == 1 and max(ids) in _WHITES:
        trained = max(known) if len(known) == 2 and 0 in known else None
        new = trained if trained and trained in _WHITES else max(ids)
        return [_with_white_as(annotation, max(ids), new) for annotation in annotations]
    return list(annotations)


def check_named(annotations: Sequence[Annotation], inherited: Legend) -> None:
    """Refuses names that count from 0 and leave an id out, as all of them are then in doubt.

    Args:
        annotations: As `settled` gives them.
        inherited: A trained model's legend. Data that has none of its own may add classes to it.
    """
    for annotation in annotations:
        names, ids = annotation.legend.names, class_ids([annotation])
        if not names or names == inherited.names or not (unnamed := ids - names.keys()):
            continue
        if names.keys() == set(range(len(names))):
            raise sp.StructpredError(
                f"{annotation.name} has class {min(unnamed)}, which has no name: names count from "
                "0, so add the missing ones, or 'void' as the first, or put ids before the names"
            )
        sp.warn(f"the masks have class {min(unnamed)}, which the class table lacks")


def check_comparable(annotations: Sequence[Annotation], known: Collection[int], who: str) -> None:
    """Refuses masks that number their classes otherwise than the predictions do.

    Args:
        annotations: The right answers.
        known: The ids that can be predicted.
        who: What has those ids, as in "the model".
    """
    ids = class_ids(annotations)
    unknown = ids.difference(known)
    # Background is 0 in most data, so sharing that id shows little.
    if unknown and unknown == ids - ({0} if len(unknown) > 1 and 0 in known else set()):
        raise sp.StructpredError(
            f"{annotations[0].name} and the other masks have the ids {_some(unknown)}, "
            f"and {who} knows none of these ids, only {_some(known)}"
        )
    if unknown:
        sp.warn(f"{who} lacks the masks' ids {_some(unknown)}, so their pixels count as wrong")


def _some(ids: Collection[int]) -> str:
    return ", ".join(map(str, sorted(ids)[:12])) + (", ..." if len(ids) > 12 else "")


def _is_void(white: int, annotations: Sequence[Annotation], known: Collection[int]) -> bool:
    ids = class_ids(annotations)
    named = set[int]().union(*(annotation.legend.classes for annotation in annotations))
    others = ids - {white}
    if white not in ids or white in named:
        return False
    if others <= {0} and len(named or known) <= 2:
        return False
    if white in known or (max(ids) > white and not others.isdisjoint({white - 1, white + 1})):
        return False  # it is one id among many
    found = next(each for each in annotations if white in each.classes.distinct)
    if others == {0, 1} and not any({1, white} <= a.classes.distinct for a in annotations):
        raise sp.StructpredError(
            f"{found.name} has 0 and {white}, and other masks have 0 and 1. If {white} is void, "
            f"give --set void={white}; if it is the same class as 1, save all masks alike"
        )
    if others <= {0} or max(others) > 32 * len(others):  # gray levels, spread out to be seen
        sp.warn(f"{white} in the masks is read as void; if it is a class, name it in classes.txt")
    return True


def _with_white_as(annotation: Annotation, white: int, new: int) -> Annotation:
    """The second of two names is white's, and a trained model keeps its own id for white."""
    legend, mask = annotation.legend, annotation.classes
    if len(legend.names) == 2 and legend.classes in ({0, other} for other in _WHITES):
        legend = legend.renumbered(max(legend.names), new)
    elif legend.names and new != white:
        return annotation
    values = np.where(mask.values == white, new, mask.values)
    return replace(annotation, classes=replace(mask, values=values), legend=legend)


def _check_palettes(annotations: Sequence[Annotation]) -> None:
    """Programs that shrink a palette, as GIF writers do, give each file indices of its own."""
    first_with: dict[int, tuple[int, str]] = {}
    for annotation in annotations:
        for color, index in annotation.classes.palette.items():
            earlier, name = first_with.setdefault(color, (index, annotation.name))
            if earlier != index:
                raise sp.StructpredError(
                    f"the color #{color:06x} is id {earlier} in {name} but {index} in "
                    f"{annotation.name}: give each class its color in classes.txt"
                )


def _check_sharp(annotations: Sequence[Annotation]) -> None:
    """Blurring, smooth resizing and JPEG leave many values that occur only along the outlines."""
    inspected = sorted(annotations, key=lambda each: -len(each.classes.distinct))[:_MASKS_INSPECTED]
    if not inspected or len(class_ids(inspected) - inspected[0].legend.names.keys()) < 2:
        return
    pixels, inner = Counter[int](), Counter[int]()
    for annotation in inspected:
        ids = annotation.classes.array()
        middle = ids[1:-1, 1:-1]
        inside = (middle == ids[:-2, 1:-1]) & (middle == ids[2:, 1:-1])
        inside &= (middle == ids[1:-1, :-2]) & (middle == ids[1:-1, 2:])
        for counts, values in ((pixels, middle), (inner, middle[inside])):
            totals = np.bincount(values[values != VOID])
            counts.update({int(k): int(totals[k]) for k in np.flatnonzero(totals)})
    unnamed = pixels.keys() - inspected[0].legend.names.keys()
    thin = [value for value in unnamed if inner[value] < _THIN * pixels[value]]
    if max(2, len(pixels) / 2) <= len(thin) < len(pixels):
        raise sp.StructpredError(
            f"{inspected[0].name} looks smoothed: the values {_some(thin)} occur only along "
            "outlines, as after a blur or a resize. Threshold the masks, or resize them by "
            "nearest neighbor; if these are classes, name them in classes.txt"
        )
