import numpy as np
import pytest

import structpred as sp
from structpred.files import read_lines
from structpred_language.vectors import read_vectors

GLOVE = "the 0.5 -1\nCat 2 3e-1\ncat 9 9\n. . . 7 7\nrare 1 1\ndog 4 5\n"


def read(tmp_path, content):
    (tmp_path / "v.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    vectors = read_vectors(read_lines(tmp_path / "v.txt"), "v.txt", str.lower, {"dog", "."}, 2)
    return {word: vector.tolist() for word, vector in vectors.items()}


@pytest.mark.parametrize(
    "content",
    [
        GLOVE,
        f"6 2\n{GLOVE}".replace("\n", " \n"),
        f"\ufeff\n6 2\n\n{GLOVE}".replace("\n", "\r\n"),
        GLOVE.replace(" ", "\t"),
    ],
)
def test_the_forms_of_a_vector_file_agree(tmp_path, content):
    assert read(tmp_path, content) == {
        "the": [0.5, -1],
        "cat": [2, pytest.approx(0.3, abs=1e-3)],
        "dog": [4, 5],
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("the 1 2\ndog 1\n", "line 2: expected a word and 2 finite numbers"),
        ("the 1 2\ndog 1 2 3\n", "line 2: expected"),
        ("the 1 2\ndog 1 nan\n", "line 2: expected"),
        ("the,1,2\n", "line 1: expected"),
        ("der 1 2\n", "none of the treebank's words"),
        (b"1 2\nthe \x00\x00\x80\xbf", "not UTF-8 text"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    with pytest.raises(sp.StructpredError, match=message):
        read(tmp_path, content)


def test_vectors_start_the_words_and_stay_in_the_model(tmp_path, treebank, small_parser):
    vectors = tmp_path / "vectors.txt"
    vectors.write_text("cat 1 0 0\nzebra 0 2 -2\n")
    model = small_parser(vectors=str(vectors), epochs=1, weight_decay=0)
    model.fit(model.read_examples([treebank])).save(tmp_path / "m.safetensors")
    vectors.unlink()
    model = sp.load(tmp_path / "m.safetensors", "cpu")
    (parse,) = model.predict([["Zebra"]])  # the treebank lacks it, so training left it alone
    row = model.model.state()["weights"]["lookups"][parse.input.lookups[0, 0]]
    np.testing.assert_allclose(row / row[1], [0, 1, -1], atol=1e-6)
