import shutil

import numpy as np
import pytest

import structpred as sp
from structpred.testing import check_modality
from structpred_language.pretrained import PretrainedWords, _as_written
from structpred_language.sentences import from_tokens

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "a", "cat", "house", "##s", "."]


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """A random BERT that reads 12 pieces at a time."""
    folder = tmp_path_factory.mktemp("bert")
    (folder / "vocab.txt").write_text("\n".join(PIECES))
    transformers.BertTokenizerFast.from_pretrained(folder).save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 16}
    config = transformers.BertConfig(
        vocab_size=len(PIECES), num_hidden_layers=3, num_attention_heads=2, **sizes
    )
    torch.manual_seed(0)
    transformers.BertModel(config).save_pretrained(folder)
    return folder


def features(encoder, *sentences, **settings):
    examples = [sp.Example(from_tokens(words), None) for words in sentences]
    inputs = PretrainedWords(encoder=str(encoder), **settings).fit_transform(examples, "cpu")
    return [item.features for item in inputs]


def by_hand(encoder, pieces, last=3):
    ids = torch.tensor([[PIECES.index(piece) for piece in ["[CLS]", *pieces, "[SEP]"]]])
    layers = transformers.BertModel.from_pretrained(encoder)(ids, output_hidden_states=True)
    return torch.stack(layers.hidden_states[1 : last + 1]).mean(0)[0, 1:-1].detach().numpy()


def test_pieces_are_pooled_to_words(encoder):
    found, _ = features(encoder, ["the", "cats", "\u200b"], ["a"] * 9)
    pieces = by_hand(encoder, ["the", "cat", "##s", "[UNK]"])
    np.testing.assert_allclose(found, [pieces[0], pieces[1:3].mean(0), pieces[3]], atol=0.02)


def test_the_encoder_stops_at_the_last_layer(encoder):
    words = ["the", "cat", "."]
    (found,) = features(encoder, words, last_layer=2 / 3)
    np.testing.assert_allclose(found, by_hand(encoder, words, last=2), atol=1e-2)
    assert (
        np.abs(found - by_hand(encoder, words)).max()
        > np.abs(found - by_hand(encoder, words, last=2)).max()
    )
    shortened = PretrainedWords(encoder=str(encoder), last_layer=2 / 3).load_encoder("cpu")
    assert len(shortened.network.encoder.layer) == 2


def test_an_empty_range_of_layers_is_refused():
    with pytest.raises(sp.StructpredError, match="above last_layer"):
        PretrainedWords().updated({"first_layer": 0.8, "last_layer": 0.5})


@pytest.mark.parametrize(
    ("attach", "text"),
    [(True, ' "No, it isn\'t $5" (he said).'), (False, ' " No , it isn \'t $ 5 " ( he said ) .')],
)
def test_the_encoder_reads_punctuation_as_the_setting_says(attach, text):
    words = '" No , it is n\'t $ 5 " -LRB- he said -RRB- .'
    assert "".join(_as_written(words.split(), attach)) == text


def test_a_long_sentence_is_read_in_overlapping_windows(encoder):
    words = ["the", "cat", "a", "house", "."] * 4
    (found,) = features(encoder, words)
    windows = [by_hand(encoder, words[start : start + 12]) for start in (0, 6, 8)]
    expected = np.concatenate([windows[0][:9], windows[1][3:9], windows[2][7:]])
    np.testing.assert_allclose(found, expected, atol=0.02)


def test_the_preset_trains_and_names_its_encoder(encoder, treebank, small_parser):
    model = small_parser("pretrained", encoder=str(encoder), epochs=1)
    check_modality(model, [treebank])
    assert model.describe()["encoder"] == str(encoder) and model.describe()["revision"]


def test_an_encoder_without_a_vocabulary_is_refused(encoder, tmp_path):
    for name in ("config.json", "model.safetensors"):
        shutil.copy(encoder / name, tmp_path)
    with pytest.raises(sp.StructpredError, match="tokenizer"):
        features(tmp_path, ["the"])
