"""Limits on what a GPU is asked to do. Each launch costs microseconds, and each sync stalls it."""

import pytest

from emulation.workloads import count_prediction, count_step, graphs, sentences

pytestmark = pytest.mark.usefixtures("cuda")  # it skips where there is no g++


@pytest.mark.parametrize("examples", [sentences, graphs])
def test_a_batch_waits_at_most_three_times_whatever_its_size(examples):
    few, many = (count_prediction(*examples(count)) for count in (2, 6))
    assert 0 < few.syncs == many.syncs <= 3
    assert few.launches == many.launches


def test_vectors_stay_on_the_device():
    inputs, correct = graphs(2)
    # For each leaf: a merge's children and score, and two labels.
    assert 0 < count_prediction(inputs, correct).bytes_down <= 28 * sum(map(len, inputs))


@pytest.mark.parametrize(("examples", "most_launches"), [(sentences, 412), (graphs, 249)])
def test_a_step_is_one_pass_whatever_its_shards(examples, most_launches):
    few, many = (count_step(*examples(shards), shards) for shards in (2, 4))
    assert 0 < few.syncs == many.syncs <= 5
    assert 0 < few.launches == many.launches <= most_launches
    assert not any(place[-1] == "default_rng" for place in many.launches_at)
