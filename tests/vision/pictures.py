"""Small synthetic scenes: sky over ground, with a box standing in front."""

import numpy as np
from PIL import Image

SMALL = {"leaves": 30, "textons": 4, "width": 16, "hidden": 16, "shard_leaves": 60}
_SKY, _BOX = (110, 160, 240), (200, 40, 40)
_GROUND = {"meadow": (50, 150, 50), "desert": (210, 180, 90)}


def scene(seed, scene_type="meadow", size=(48, 36)):
    random = np.random.default_rng(seed)
    width, height = size
    mask = np.zeros((height, width), np.uint8)
    mask[int(height * random.uniform(0.35, 0.6)) :] = 1
    left = int(width * random.uniform(0.1, 0.55))
    mask[height // 3 : 3 * height // 4, left : left + width // 3] = 2
    colors = np.array([_SKY, _GROUND[scene_type], _BOX])
    pixels = colors[mask] + random.normal(0, 10, (height, width, 3))
    return pixels.clip(0, 255).astype(np.uint8), mask


def write_folder(folder, seeds, scene_types=False):
    for name in ("images", "labels"):
        (folder / name).mkdir(parents=True)
    rows = ["image,scene"]
    for seed in seeds:
        scene_type = list(_GROUND)[seed % 2]
        pixels, mask = scene(seed, scene_type)
        Image.fromarray(pixels).save(folder / "images" / f"{seed}.png")
        Image.fromarray(mask).save(folder / "labels" / f"{seed}.png")
        rows.append(f"{seed}.png,{scene_type}")
    (folder / "classes.txt").write_text("sky\nground\nbox\n")
    if scene_types:
        (folder / "scenes.csv").write_text("\n".join(rows))
    return folder
