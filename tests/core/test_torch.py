import runpy
from pathlib import Path

import numpy as np
import pytest

import structpred as sp
from structpred.testing import random_example

torch = pytest.importorskip("torch")

from structpred.torch import TreeBatch, TreeLayer  # noqa: E402

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
LAYERS = [(False, {}), (False, {"loss": "margin"}), (True, {}), (True, {"decoder": "greedy"})]


def problem(chains, settings, device):
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    pairs = [random_example(random, n, chain=chains, awkward=not chains) for n in (5, 1, 4)]
    batch = TreeBatch(*zip(*pairs, strict=True), device=device)
    shapes = [(10, 3), (len(batch.edges), 3), (10 * chains, 2, 3)]
    tensors = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    return TreeLayer(3, chains=chains, **settings).to(device), batch, tensors


@pytest.mark.filterwarnings("ignore:Input #")  # that the kernels are float32
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("chains", "settings"), LAYERS)
def test_gradcheck(chains, settings, device):
    layer, batch, tensors = problem(chains, settings, device)

    def outputs(leaves, context, outer, *weights):  # gradcheck moves the weights in place
        vectors, scores, _ = layer(batch, leaves, context, outer)
        return vectors, scores[scores.isfinite()], layer.loss(batch, leaves, context, outer)

    inputs = (*tensors, *layer.parameters())
    assert torch.autograd.gradcheck(
        outputs, inputs, eps=1e-3, atol=2e-3, rtol=1e-2, nondet_tol=1e-5
    )


def test_the_forest_holds_the_same_trees():
    layer, batch, tensors = problem(True, {}, "cpu")
    nodes, forest = layer(batch, *tensors), layer.predict(batch, *tensors)
    assert forest.scores.tolist() == nodes.scores.tolist()
    assert [tree.n_leaves for tree in forest] == [5, 1, 4]


def test_a_wrong_shape_never_reaches_a_kernel():
    layer, batch, (leaves, context, _) = problem(False, {}, "cpu")
    with pytest.raises(sp.StructpredError, match="context must be"):
        layer.loss(batch, leaves, context[1:])


def test_inputs_take_tensors():
    graph = sp.Graph(torch.ones(3, 2, requires_grad=True), torch.tensor([[0, 1, 2], [1, 2, 0]]))
    assert graph.features.shape == graph.edges.shape == (3, 2)


def test_the_example_fine_tunes_an_encoder(tmp_path):
    transformers = pytest.importorskip("transformers")
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "saw", "it"]
    (tmp_path / "vocab.txt").write_text("\n".join(words))
    transformers.BertTokenizerFast.from_pretrained(tmp_path).save_pretrained(tmp_path)
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.BertConfig(vocab_size=len(words), intermediate_size=16, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path)
    trees = tmp_path / "trees.mrg"
    trees.write_text("(S (NP the cat) (VP saw it))\n(S it (VP saw (NP the cat)))\n")
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "fine_tune_encoder.py"))
    losses = example["fine_tune"](trees, tmp_path, steps=40)
    assert losses[-1] < losses[0] / 4
    model = example["Bracketer"](tmp_path)
    model.loss([example["nltk"].Tree.fromstring("(S (NP the cat) (VP saw it))")]).backward()
    assert model.encoder.embeddings.word_embeddings.weight.grad.abs().sum() > 0


@pytest.mark.parametrize(("chains", "settings"), LAYERS)
def test_a_batch_shared_out_among_threads_gives_what_it_does_whole(chains, settings, monkeypatch):
    def results():
        layer, batch, tensors = problem(chains, settings, "cpu")
        vectors, scores, children = layer(batch, *tensors)
        total = layer.loss(batch, *tensors) + vectors.sin().sum() + scores.exp().sum()
        gradients = torch.autograd.grad(total, [*tensors, *layer.parameters()])
        merges = torch.as_tensor(layer.predict(batch, *tensors).children)
        return len(batch._parts), [vectors, scores, children, total, merges, *gradients]

    parts, whole = results()
    monkeypatch.setattr("structpred.torch.batch.LEAST_PART_LEAVES", 1)
    more_parts, shared_out = results()
    assert (parts, more_parts) == (1, 3)
    torch.testing.assert_close(shared_out, whole, atol=1e-4, rtol=1e-4)
