import numpy as np
import pytest
import tifffile
from scipy.io import savemat
from skimage.metrics import adapted_rand_error, variation_of_information
from sklearn.metrics import rand_score

import structpred as sp
from structpred_vision.segmentation import Segmenter


def score(folder, truth, guess, **settings):
    np.save(folder / "truth.npy", truth)
    np.save(folder / "guess.npy", guess)
    return Segmenter.create(**settings).score(folder / "truth.npy", folder / "guess.npy")


@pytest.mark.parametrize("void", [None, 0])
@pytest.mark.parametrize("shape", [(9, 14), (5, 6, 7)])
def test_the_figures_are_those_of_scikit_image_and_scikit_learn(tmp_path, shape, void):
    random = np.random.default_rng(0)
    truth = random.integers(5, size=shape)
    guess = np.where(random.random(shape) < 0.7, truth // 2, random.integers(7, size=shape))
    figures = score(tmp_path, truth, guess.astype(np.uint64) * 2**60, void=void)
    kept = truth != void
    truth, guess = truth[kept], guess[kept]
    split, merge = variation_of_information(truth, guess)
    true, guessed = ([ids == k for k in np.unique(ids)] for ids in (truth, guess))
    covered = sum(t.sum() * max((t & g).sum() / (t | g).sum() for g in guessed) for t in true)
    assert figures == pytest.approx(
        {
            "covering": covered / truth.size,
            "rand_index": rand_score(truth, guess),
            "vi": split + merge,
            "vi_split": split,
            "vi_merge": merge,
            "adapted_rand_error": adapted_rand_error(truth, guess, ignore_labels=())[0],
        }
    )


def test_several_people_count_as_one_image(tmp_path):
    halves, whole = np.arange(16).reshape(4, 4) // 8 + 1, np.ones((4, 4), int)
    for folder in ("gold/labels/b", "guess"):
        (tmp_path / folder).mkdir(parents=True)
    people = np.empty((1, 3), object)
    people[0] = [{"Segmentation": ids, "Boundaries": ids * 0} for ids in (halves, whole, whole)]
    savemat(tmp_path / "gold/labels/a.mat", {"groundTruth": people})
    for name, ids in {"ann": halves, "bo": halves * 7}.items():
        np.save(tmp_path / f"gold/labels/b/{name}.npy", ids)
    for name in "ab":
        tifffile.imwrite(tmp_path / f"guess/{name}.tif", halves.astype(np.uint8))
    figures = Segmenter.create().score(tmp_path / "gold", tmp_path / "guess")
    assert figures["vi"] == figures["vi_split"] == pytest.approx((2 / 3 + 0) / 2)
    assert figures["covering"] == pytest.approx((1 + 0.5 + 0.5 + 1 + 1) / 5)

    (tmp_path / "guess/a.tif").unlink()
    with pytest.raises(sp.StructpredError, match=r"a\.mat has no labels"):
        Segmenter.create().score(tmp_path / "gold", tmp_path / "guess")


@pytest.mark.parametrize(
    ("guess", "settings", "cause"),
    [
        (np.ones((4, 3), int), {}, r"shape \(3, 4\), but"),
        (np.full((3, 4), 0.5), {}, "whole numbers"),
        (np.ones((3, 4), int), {"void": 1}, "is void"),
    ],
)
def test_what_cannot_be_scored_is_refused(tmp_path, guess, settings, cause):
    with pytest.raises(sp.StructpredError, match=cause):
        score(tmp_path, np.ones((3, 4), int), guess, **settings)
