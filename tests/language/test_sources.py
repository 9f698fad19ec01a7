import gzip
import io
import json
import os
import sys

import nltk
import pytest

import structpred as sp

TREES = "(S (NP (PRP she)) (VP (VBZ has) (NP (PRP it))))\n(S\n  (VP (VB open) (NP (PRP it))))\n"
WORDS = [["she", "has", "it"], ["open", "it"]]


def rows(*cells):
    """CoNLL-U from each row's ID, FORM, UPOS, XPOS and MISC."""
    return "".join("{}\t{}\t_\t{}\t{}\t_\t0\t_\t_\t{}\n".format(*row.split(" ")) for row in cells)


CONLLU = (
    "# newdoc\n# text = she has it\n"
    + rows("1 she PRON XA _", "2 has VERB _ _", "3 it _ _ _")
    + "\n# text = open it\n"
    + rows("1 open _ _ _", "2 it _ _ _")
)


def words(model, **sources):
    return [item.value.words for item in model.read_items(sp.Sources(**sources))]


@pytest.fixture
def pipe():
    """The reading end of a pipe, and a function that writes to it."""
    reading, writing = os.pipe()
    with os.fdopen(reading, encoding="utf-8-sig") as stream, os.fdopen(writing, "wb", 0) as writer:
        yield stream, writer


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TREES, WORDS),
        (f"My trees\n\n{TREES}", WORDS),
        (f"# a comment\n{TREES}", WORDS),
        (CONLLU, WORDS),
        (CONLLU.replace("\t", " "), WORDS),
        (CONLLU.replace("\n\n", "\n"), WORDS),
        ("((laughs)) No.", [["(", "(", "laughs", ")", ")", "No", "."]]),
        ("((laughs loudly))", [["(", "(", "laughs", "loudly", ")", ")"]]),
        ("(He left (as ever))", [["(", "He", "left", "(", "as", "ever", ")", ")"]]),
        ("Hi\n\n(a (b c))", [["Hi"], ["(", "a", "(", "b", "c", ")", ")"]]),
        ("# open it\n", [["#", "open", "it"]]),
    ],
)
def test_a_file_a_gzipped_file_and_a_pipe_are_read_alike(parser, tmp_path, pipe, text, expected):
    (tmp_path / "in").write_text(text)
    (tmp_path / "in.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode("utf-8-sig")))
    pipe[1].write(text.encode())
    pipe[1].close()
    assert words(parser, paths=[tmp_path], stdin=pipe[0]) == expected * 3


def test_prose_that_quotes_a_tree_is_prose(parser, tmp_path):
    (tmp_path / "in").write_text(f"See this.\n(S (A b))\n\n{'It is a small tree. ' * 3}")
    assert words(parser, paths=[tmp_path])[0] == ["See", "this", "."]


@pytest.mark.parametrize(("first", "lines"), [("It is a tree.", False), ("a title", True)])
def test_a_title_that_may_be_a_sentence_is_not_dropped(parser, tmp_path, first, lines):
    (tmp_path / "in").write_text(f"{first}\n{TREES}")
    with pytest.raises(sp.StructpredError, match="input_format=treebank or input_format=text"):
        words(parser, paths=[tmp_path], lines=lines)


def test_a_setting_overrules_what_a_file_looks_like(model_file, tmp_path):
    (tmp_path / "in.mrg").write_text("(S (A b))")
    model = sp.load(model_file, input_format="text")
    assert words(model, paths=[tmp_path]) == [["(", "S", "(", "A", "b", ")", ")"]]


@pytest.mark.parametrize(("text", "lines"), [("open it\n\n", False), ("# (open it\n", True)])
def test_a_pipe_that_waits_for_an_answer_gets_one(parser, pipe, text, lines):
    pipe[1].write(text.encode())
    item = next(parser.read_items(sp.Sources(stdin=pipe[0], lines=lines)))
    assert item.value.words[-2:] == ["open", "it"]


def test_lines(command, model_file, monkeypatch):
    text = "she has it. open it.\r\n\r\n \r\nit\u2028isn't\r\ncat"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    output = command("predict", model_file, "--lines", "--format", "json")[1]
    assert [" ".join(json.loads(line)["words"]) for line in output.splitlines()] == [
        "she has it . open it .",
        "",
        "",
        "it is n't",
        "cat",
    ]


def test_given_tags_are_kept(command, parser, model_file, tmp_path):
    (tmp_path / "in.conllu").write_text(CONLLU)
    first = command("predict", model_file, tmp_path)[1].splitlines()[0]
    assert nltk.Tree.fromstring(first).pos() == [("she", "XA"), ("has", "VERB"), ("it", "PRP")]
    (parse,) = parser.predict([[("open", "$("), ["it", None]]])
    assert parse.tags.tolist() == ["$(", "PRP"]
    assert str(parse) == "(TOP (S (VP ($-LRB- open) (NP (PRP it)))))"


def test_conllu_tokens_of_several_words(parser, tmp_path):
    cells = ["1-2 Don't _ _ _", "1 Do _ _ _", "2 n't _ _ _", "2.1 go _ _ _"]
    cells += ["3-4 del _ _ SpaceAfter=No", "3 de _ _ _", "4 el _ _ _", "5 # _ _ _"]
    (tmp_path / "in").write_text(rows(*cells))
    (sentence,) = (item.value for item in parser.read_items(sp.Sources([tmp_path])))
    assert (sentence.text, sentence.words) == ("Don't del#", ["Do", "n't", "de", "el", "#"])
    assert [sentence.text[a:b] for a, b in sentence.offsets] == ["Do", "n't", "de", "del", "#"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("2\thas", "7\thas", "line 4: expected word 2"), ("\tVERB", "", "line 4: a row of CoNLL-U")],
)
def test_a_broken_conllu_sentence_keeps_its_place(command, model_file, tmp_path, old, new, message):
    (tmp_path / "in.conllu").write_text(CONLLU.replace(old, new))
    status, output, messages = command("predict", model_file, tmp_path)
    assert status and f"in.conllu, {message}" in messages
    assert output == "\n(TOP (S (VP (VB open) (NP (PRP it)))))\n"


def test_a_decoding_error_gives_its_line(command, model_file, tmp_path):
    (tmp_path / "in.txt").write_bytes("open it.\n\ncafé".encode("latin-1"))
    assert "in.txt, line 3 is not UTF-8" in command("predict", model_file, tmp_path / "in.txt")[2]


@pytest.mark.parametrize("form", ["bracket", "binary", "pretty"])
def test_nltk_reads_backslashes_in_the_output(command, model_file, form):
    output = command("predict", model_file, "--tokenized", "--text", "C:\\ a \\", "--format", form)[
        1
    ]
    assert nltk.Tree.fromstring(output).leaves() == ["C:\\", "a", "\\"]
