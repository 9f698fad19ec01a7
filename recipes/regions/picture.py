"""Draws docs/images/segmentation.jpg with the bundled model `regions`.

The photos come with scikit-image: a cup of coffee by Rachel Michetti (CC0), and NASA's portrait of
Eileen Collins (public domain).
"""

from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data

import structpred as sp
from structpred_vision.outputs.drawing import draw_objects

SIZE, GAP = (300, 200), 6


def main() -> None:
    model, photos = sp.load("regions"), [data.coffee(), data.astronaut()[10:351]]
    sheet = Image.new("RGB", (4 * (SIZE[0] + GAP) - GAP, 2 * SIZE[1] + GAP), "white")
    for row, result in enumerate(model.predict(photos)):
        picture = Image.fromarray(photos[row])
        cuts = [result.fragments + 1, result.labels, result.cut(count=5)]
        for column, panel in enumerate([picture, *(draw_objects(picture, ids) for ids in cuts)]):
            corner = np.multiply((column, row), np.add(SIZE, GAP)).tolist()
            sheet.paste(panel.resize(SIZE, Image.Resampling.LANCZOS), corner)
    sheet.save(Path(__file__).parents[2] / "docs/images/segmentation.jpg", quality=88)


if __name__ == "__main__":
    main()
