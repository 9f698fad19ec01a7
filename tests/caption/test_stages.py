from itertools import product

import numpy as np
import pytest

import structpred as sp
from structpred.backend import to_numpy
from structpred.layers import Pass, Weights
from structpred.testing import check_gradient
from structpred_caption.regions import GridRegions
from structpred_caption.reranking import mert
from structpred_caption.scoring.metric import best_ranks
from structpred_caption.stages.detector import NoisyOr, calibrate, detected, probabilities
from structpred_caption.stages.maxent import Blackboard, MaxentGenerator, NgramTable
from structpred_caption.stages.memory import Memory
from structpred_caption.stages.recurrent import RecurrentGenerator
from structpred_caption.stages.search import beam_search, log_likelihoods
from structpred_caption.stages.similarity import Similarity, Speller, commonest_trigrams
from structpred_caption.words import Vocabulary, tokenize

SENTENCES = list(map(tokenize, ["a dog", "a cat and a dog", "dog", "a cat and dogs"]))
VOCABULARY = Vocabulary(["a", "dog", "cat", "and"])
IDS, IMAGES = VOCABULARY.encode(SENTENCES), np.array([0, 0, 1, 2])
PRIOR = np.linspace(0.1, 0.9, len(VOCABULARY), dtype=np.float32)


def noise(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def noisy_weights(layer):
    weights = Weights.initial(layer.parameters(), 0)
    weights.flat += 0.3 * noise(len(weights.flat))
    return weights


def stage(name):
    """A layer and the arguments of its loss."""
    if name == "detector":
        return NoisyOr(3, PRIOR), (noise(3, 5, 3), noise(3, 6) > 0)
    if name == "maxent":
        board = Blackboard(noise(3, 6) > 0, noise(6, 3).T)
        return MaxentGenerator(PRIOR, NgramTable.of(IDS, 1)), (board, IDS, IMAGES)
    if name == "recurrent":
        return RecurrentGenerator(4, 6, 3, 5, 0.2), (noise(3, 4)[IMAGES], IDS)
    spoken = Vocabulary.of_all(SENTENCES)
    speller = Speller(commonest_trigrams(spoken.words[2:], 10))
    text = speller.spell(spoken.encode(SENTENCES), spoken.words)
    return Similarity(4, 10, 4, 3.0, 0.2), (noise(3, 4)[IMAGES], text, IMAGES)


STAGES = ["detector", "maxent", "recurrent", "similarity"]


@pytest.mark.parametrize("name", STAGES)
def test_gradient(name):
    layer, arguments = stage(name)
    check_gradient(lambda run: layer.loss(run, *arguments), noisy_weights(layer))


@pytest.mark.parametrize("name", STAGES)
def test_devices_agree(name, cuda):
    layer, arguments = stage(name)
    weights, results = noisy_weights(layer), []
    for backend in map(sp.get_backend, ["cpu", cuda]):
        run = Pass(backend, weights.to(backend), Weights.zeros(weights.shapes).to(backend))
        results.append([layer.loss(run, *backend.put(arguments)), *to_numpy(run.gradients.flat)])
    np.testing.assert_allclose(*results, rtol=1e-3, atol=1e-4)


def test_detector_is_a_noisy_or_and_survives_extremes():
    layer, (regions, present) = stage("detector")
    run = Pass(sp.get_backend("cpu"), noisy_weights(layer))
    logits = layer.logits(run, regions)[0].astype(float)
    found, _ = layer(run, regions)
    expected = 1 - np.prod(1 - 1 / (1 + np.exp(-logits)), axis=1)
    np.testing.assert_allclose(probabilities(found.hazards), expected, rtol=1e-4)
    assert np.take_along_axis(found.regions, logits.argmax(axis=1)[:, None], 1).all()
    run.gradients = Weights.zeros(run.weights.shapes)
    assert np.isfinite(layer.loss(run, 1e4 * regions, present))
    assert np.isfinite(run.gradients.flat).all()


def test_thresholds_reach_the_precision():
    random = np.random.default_rng(0)
    hazards = random.random((400, 5), np.float32)
    present = random.random((400, 5)) < hazards ** np.array([1, 2, 3, 60, 70])
    chosen = hazards >= calibrate(hazards, present, 0.6)
    for words in (0, 1, 2, slice(3, 5)):  # the last two are rare, and share a threshold
        scores, truth = hazards[:, words], present[:, words]
        lowest = min(s for s in scores[truth] if truth[scores >= s].mean() >= 0.6)
        assert (chosen[:, words] == (scores >= lowest)).all()
    assert (detected(hazards, np.full(5, 9.0)).sum(axis=1) == 3).all()


def generating(name, device="cpu"):
    layer, arguments = stage(name)
    backend = sp.get_backend(device)
    evidence = arguments[0] if name == "maxent" else noise(3, 4)
    return Pass(backend, noisy_weights(layer).to(backend)), layer, backend.put(evidence)


@pytest.mark.parametrize("name", ["maxent", "recurrent"])
def test_stepping_gives_the_training_likelihood(name):
    run, layer, evidence = generating(name)
    total = log_likelihoods(run, layer, evidence, IDS, IMAGES).sum()
    assert total == pytest.approx(-layer.loss(run, *stage(name)[1]), rel=1e-5)


@pytest.mark.parametrize("name", ["maxent", "recurrent"])
def test_a_wide_beam_finds_the_likeliest_sentence(name, device):
    run, layer, evidence = generating(name, device)
    found = beam_search(run, layer, evidence, 16, 2)
    ids = VOCABULARY.encode([s for n in (1, 2) for s in product(VOCABULARY.words[2:], repeat=n)])
    for image in range(3):
        every = log_likelihoods(run, layer, evidence, ids, np.full(len(ids), image))
        own = found.select(found.images == image)
        assert own.log_likelihoods.max() == pytest.approx(every.max(), rel=1e-4)
        assert (own.ids[own.log_likelihoods.argmax()] == ids[every.argmax()]).all()


def test_a_sentence_vector_ignores_its_batch():
    layer, _ = stage("similarity")
    run, speller = Pass(sp.get_backend("cpu"), noisy_weights(layer)), Speller(["#a#", "dog", "#ca"])

    def first_vector(sentences):
        return layer(run, speller.spell(VOCABULARY.encode(sentences), VOCABULARY.words))[0][0]

    for sentence in (SENTENCES[0], ()):
        alone, among = first_vector([sentence]), first_vector([sentence, *SENTENCES])
        np.testing.assert_allclose(alone, among, atol=1e-5)


def test_mert_finds_the_feature_that_matters():
    images, features = np.repeat(np.arange(60), 8)[3:], noise(477, 4) * [1, 50, 0.1, 0]
    quality = -features[:, 2]
    weights = mert.tune(features, images, quality, np.array([1.0, 0, 0, 0]), 0)
    assert np.corrcoef(features @ weights, quality)[0, 1] > 0.95


def test_consensus_follows_the_nearest_images():
    memory = Memory.of(np.eye(3, dtype=np.float32), IDS, IMAGES, 1)
    ids = VOCABULARY.encode([SENTENCES[2], ("cat", "and")] * 2)
    scores = memory.consensus(np.eye(3)[1:], ids, np.array([0, 0, 1, 1]))
    assert scores[0] > scores[1] and scores[2] < scores[3]
    assert memory.has_seen(ids).tolist() == [True, False, True, False]


def test_grid_windows_pool_the_patches_in_their_boxes():
    regions = GridRegions(14, (320, 160))
    weights = regions.pooling((16, 16))[16].reshape(16, 16)
    assert regions.union([16]).box == (40, 10, 100, 40)
    assert regions.union([16, 17, 31, 150]).box == (40, 10, 120, 50)
    np.testing.assert_allclose(weights[1:4, 2:5], 1 / 9, rtol=1e-5)
    assert weights.sum() == pytest.approx(1)


def test_retrieval_ranks_count_ties_against():
    items, owners = np.array([[3.0], [2], [2], [1]]), np.array([0, 1, 2, 1])
    assert best_ranks(np.ones((3, 1)), np.arange(3), items, owners).tolist() == [0, 2, 2]
