"""Made-up images with known objects."""

import numpy as np
from scipy import ndimage


def foam(seed, shape=(20, 36, 40), cells=7):
    """A map of bright membranes, and the cells between them."""
    random = np.random.default_rng(seed)
    centers = random.random((cells, len(shape))) * shape
    places = np.moveaxis(np.indices(shape), 0, -1)[..., None, :]
    labels = 1 + np.linalg.norm(places - centers, axis=-1).argmin(axis=-1)
    walls = ndimage.maximum_filter(labels, 2) != ndimage.minimum_filter(labels, 2)
    values = 1.6 * ndimage.gaussian_filter(walls * 1.0, 0.7)
    values += 0.6 * ndimage.gaussian_filter(random.standard_normal(shape), 1.2)
    return values.clip(0, 1).astype(np.float32), labels.astype(np.uint16)


def nuclei(seed, side=72):
    """Bright disks in 12 bits on a dark background, which is 0."""
    random = np.random.default_rng(seed)
    labels, (y, x) = np.zeros((side, side), np.uint16), np.indices((side, side))
    for number, cell in enumerate(random.permutation(9)[:5], 1):
        row, column = (np.array(divmod(cell, 3)) + 0.5) * side / 3 + random.uniform(-2, 2, 2)
        labels[np.hypot(y - row, x - column) < random.uniform(5, 8)] = number
    values = 300 + 2000 * ndimage.gaussian_filter(1.0 * (labels > 0), 0.8)
    return random.normal(values, 60).astype(np.uint16), labels


def photo(seed, size=(64, 48)):
    """Three patches of color with some grain."""
    random = np.random.default_rng(seed)
    labels = np.ones(size[::-1], np.uint16)
    row, column = (random.uniform(0.3, 0.7, 2) * labels.shape).astype(int)
    labels[row:], labels[row:, column:] = 2, 3
    colors = random.permutation([[200, 50, 40], [40, 170, 60], [50, 70, 200], [220, 210, 70]])
    return random.normal(colors[labels], 12).clip(0, 255).astype(np.uint8), labels
