"""The classes of the published data sets whose files do not name them."""

from .legend import Legend


def _counted(names: str) -> dict[int, str]:
    return dict(enumerate(names.split(", ")))


STANFORD = Legend(names=_counted("sky, tree, road, grass, water, building, mountain, foreground"))
"""Gould, Fulton and Koller, 2009."""

PASCAL_VOC = Legend(
    names=_counted(
        "background, aeroplane, bicycle, bird, boat, bottle, bus, car, cat, chair, cow, "
        "diningtable, dog, horse, motorbike, person, pottedplant, sheep, sofa, train, tvmonitor"
    ),
    void=(255,),
)
"""Everingham et al., 2010."""

_CITYSCAPES_CLASSES = {
    7: "road",
    8: "sidewalk",
    11: "building",
    12: "wall",
    13: "fence",
    17: "pole",
    19: "traffic light",
    20: "traffic sign",
    21: "vegetation",
    22: "terrain",
    23: "sky",
    24: "person",
    25: "rider",
    26: "car",
    27: "truck",
    28: "bus",
    31: "train",
    32: "motorcycle",
    33: "bicycle",
}
CITYSCAPES = Legend(
    names=_CITYSCAPES_CLASSES,
    void=tuple(k for k in (*range(34), 255) if k not in _CITYSCAPES_CLASSES),
)
"""Cordts et al., 2016: the ids of `labelIds`. Those that its benchmark does not score are void."""

CITYSCAPES_TRAIN_IDS = Legend(names=dict(enumerate(_CITYSCAPES_CLASSES.values())), void=(255,))
"""The same classes, as `labelTrainIds` numbers them."""
