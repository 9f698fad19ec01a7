import pytest

import structpred as sp
from structpred.encoders import load_encoder

transformers = pytest.importorskip("transformers")


def test_an_encoder_without_tokenizer_files_does_not_get_an_empty_tokenizer(tmp_path):
    sizes = {"hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(vocab_size=9, intermediate_size=4, **sizes)
    transformers.BertModel(config).save_pretrained(tmp_path)
    with pytest.raises(sp.StructpredError, match="no tokenizer files"):
        load_encoder(str(tmp_path)).tokenizer()
