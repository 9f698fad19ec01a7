"""Products in 16-bit integers against products in floats."""

import numpy as np
import pytest

import structpred as sp
from structpred.testing.cases import random_example
from structpred_kernels.cpu.quantized import quantize
from structpred_kernels.cpu.tiles import HAS_INSTRUCTION

pytestmark = pytest.mark.skipif(not HAS_INSTRUCTION, reason="this processor keeps to floats")


@pytest.mark.parametrize(("rows", "k", "n"), [(1, 32, 32), (9, 101, 64), (59, 256, 96)])
def test_the_product_is_near_that_of_floats_at_any_scale(rows, k, n):
    random = np.random.default_rng(0)
    x, matrix = (random.standard_normal(shape, np.float32) for shape in ((rows, k), (k, n)))
    row_scales, column_scales = (
        10 ** random.uniform(-6, 6, (rows, 1)),
        10 ** random.uniform(-6, 6, n),
    )
    found = quantize((matrix * column_scales).astype(np.float32)).times(x * row_scales)
    np.testing.assert_allclose(found / row_scales / column_scales, x @ matrix, atol=2e-3 * k**0.5)


def test_the_largest_sums_do_not_overflow_and_zeros_stay_zeros():
    matrix = np.zeros((4096, 32), np.float32)
    matrix[:, 0], matrix[:, 1], matrix[7, 2] = 1, -1, 3
    x = np.repeat(np.float32([[1], [-1], [0]]), 4096, axis=1)
    np.testing.assert_allclose(quantize(matrix).times(x), x @ matrix, rtol=1e-2)


def test_a_row_does_not_depend_on_the_others():
    random = np.random.default_rng(0)
    x, quantized = random.standard_normal((33, 40)), quantize(random.random((40, 32), np.float32))
    alone = np.concatenate([quantized.times(row[None]) for row in x])
    assert np.array_equal(quantized.times(x), alone)


def test_a_quantized_model_scores_nearly_as_in_floats(tmp_path):
    random = np.random.default_rng(0)
    examples = [random_example(random, size, chain=True) for size in (9, 1, 14, 5)]
    inputs, correct = zip(*examples, strict=True)
    sp.Model(width=32, hidden=64, epochs=2, device="cpu").fit(inputs, correct).save(tmp_path / "m")
    floats, integers = (
        sp.load(tmp_path / "m", "cpu", quantize=chosen).predict(inputs) for chosen in (False, True)
    )
    assert np.array_equal(floats.children, integers.children)
    assert 0 < np.abs(floats.vectors - integers.vectors).max() < 2e-3
