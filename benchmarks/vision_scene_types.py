"""Scene classification from the tree's vectors, beside a Gist descriptor (the paper's 6.2).

Every descriptor goes to the same linear SVM, whose cost is cross-validated on train/.

    python benchmarks/vision_scene_types.py DATA/siftflow
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import fft

import structpred as sp
from structpred_vision.modality import Vision
from structpred_vision.scene_types import SceneClassifier

SIDE, MARGIN = 128, 16


def gist(photo):
    """Oliva and Torralba (2001): 32 Gabor energies in 4 x 4 cells of each whitened color band."""
    picture = np.asarray(photo.read(SIDE**2 * 4)[0].resize((SIDE, SIDE)), np.float32)
    x = np.pad(np.log1p(picture).transpose(2, 0, 1), ((0,), (MARGIN,), (MARGIN,)), "symmetric")
    frequencies = fft.fftfreq(x.shape[1]).astype(np.float32)
    plane = frequencies + 1j * frequencies[:, None]
    radius, low = np.abs(plane), np.exp(-np.log(2) * (np.abs(plane) * SIDE / 4) ** 2)
    x = x - fft.ifft2(fft.fft2(x) * low).real
    x /= 0.2 + np.sqrt(np.abs(fft.ifft2(fft.fft2(x.mean(axis=0) ** 2) * low)))
    spectrum, cells = fft.fft2(x.astype(np.float32)), []
    for scale, turn in np.ndindex(4, 8):
        off_axis = np.angle(plane * np.exp(1j * np.pi * turn / 8))
        gabor = np.exp(-3.5 * (radius / 0.3 * 1.85**scale - 1) ** 2 - 2 * np.pi * off_axis**2)
        energy = np.abs(fft.ifft2(spectrum * gabor.astype(np.float32)))
        inner = energy[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
        cells.append(inner.reshape(3, 4, SIDE // 4, 4, SIDE // 4).mean(axis=(2, 4)))
    return np.sqrt(np.ravel(cells))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with train/ and test/")
    parser.add_argument("--model", help="a model already trained on train/")
    arguments = parser.parse_args()
    model = sp.load(arguments.model) if arguments.model else Vision.create("fast")
    train, test = (model.read_examples([arguments.data / part]) for part in ("train", "test"))
    if not arguments.model:
        model.fit(train)
    scenes = model.predict([example.item for example in train + test])
    types = np.array([example.reference.scene_type for example in train + test])
    descriptors = {
        "mean of all nodes": lambda scene: scene.tree.vectors.mean(axis=0),
        "top node alone": lambda scene: scene.tree.vectors[-1],
        "Gist": lambda scene: gist(scene.photo),
    }
    guesses = {"the model's own": [scene.scene_type for scene in scenes[len(train) :]]}
    for name, describe in descriptors.items():
        vectors = np.array(sp.parallel_map(describe, scenes))
        classifier = SceneClassifier.fit(vectors[: len(train)], types[: len(train)])
        guesses[name] = list(map(classifier.predict, vectors[len(train) :]))
    for name, guessed in guesses.items():
        print(f"{name:18} {np.mean(guessed == types[len(train) :]):.1%}")


if __name__ == "__main__":
    main()
