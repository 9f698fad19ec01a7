import json
import shutil
import threading
import time

import numpy as np
import pytest

import structpred as sp
from structpred.encoders import Encoder, load_encoder

transformers = pytest.importorskip("transformers")


def save_bert(folder, **options):
    sizes = {"hidden_size": 4, "num_hidden_layers": 2, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=9, intermediate_size=4, **sizes)
    transformers.BertModel(config).save_pretrained(folder, **options)
    return str(folder)


class Encoded(sp.EncoderFeaturizer):
    def transform(self, items, device="auto"):
        return []


def restored(state, encoder):
    featurizer = Encoded(encoder=str(encoder))
    featurizer.restore(state)
    return featurizer.load_encoder("cpu")


def test_an_encoder_without_tokenizer_files_does_not_get_an_empty_tokenizer(tmp_path):
    with pytest.raises(sp.StructpredError, match=r"no tokenizer files|Can't load tokenizer"):
        load_encoder(save_bert(tmp_path)).tokenizer()


def test_an_encoder_runs_for_one_thread_at_a_time():
    class Remembering:
        """Keeps its input on itself while it runs, as transformers 5.1 keeps hidden states."""

        def __call__(self, value):
            self.value = value
            time.sleep(0.02)
            return self.value

    encoder, found = Encoder("name", "revision", Remembering(), gpu=False), {}
    threads = [
        threading.Thread(target=lambda n=n: found.update({n: encoder(value=n)})) for n in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == {n: n for n in range(4)}


def test_image_settings_are_found_where_transformers_5_saves_them(tmp_path):
    settings = {"image_processor": {"image_mean": [0.1, 0.2, 0.3]}}
    (tmp_path / "processor_config.json").write_text(json.dumps(settings))
    assert load_encoder(save_bert(tmp_path)).image_settings() == settings["image_processor"]


def test_a_shallower_encoder_gives_the_lower_layers(tmp_path):
    name, ids = save_bert(tmp_path), np.array([[1, 2, 3]])
    whole = load_encoder(name)(input_ids=ids, output_hidden_states=True).hidden_states
    half = load_encoder(name, depth=0.5)(input_ids=ids).last_hidden_state
    np.testing.assert_allclose(half.float(), whole[1].float(), atol=1e-6)


def test_the_same_weights_are_taken_in_other_files_and_no_others_are(tmp_path):
    state = Encoded(encoder=save_bert(tmp_path / "first")).state()
    network = transformers.BertModel.from_pretrained(tmp_path / "first")
    network.save_pretrained(tmp_path / "copy", max_shard_size=1000)
    assert restored(state, tmp_path / "copy").name == str(tmp_path / "copy")
    with pytest.raises(sp.StructpredError, match="has other weights"):
        restored(state, save_bert(tmp_path / "other"))


@pytest.mark.parametrize("fields", [slice(0, 3), slice(1, 3)], ids=["vision", "language"])
def test_a_pin_of_format_1_finds_its_encoder(tmp_path, monkeypatch, fields):
    folder = save_bert(tmp_path / "bert")
    monkeypatch.chdir(tmp_path)
    state = {"encoder": Encoded(encoder="./bert").state()["encoder"][fields]}
    monkeypatch.chdir(tmp_path.parent)
    assert restored(state, "./bert").name == folder
    assert restored(state, shutil.copytree(folder, tmp_path / "moved")).name.endswith("moved")
    with pytest.raises(sp.StructpredError, match="has changed"):
        restored(state, save_bert(tmp_path / "other"))
