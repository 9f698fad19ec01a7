import io
import json
import pickle
import subprocess
import sys
from xml.etree import ElementTree

import nltk
import pytest

import structpred as sp
from structpred.testing import check_modality
from structpred_language.parse import correct_trees
from structpred_language.treebank import parse_brackets

HOUSE = "(TOP (S (NP (DT the) (NN house)) (VP (VBZ has) (NP (DT a) (JJ red) (NN door))) (. .)))"
TEXT = "the house has a red door."


def test_it_learns_a_grammar(parser, treebank):
    assert parser.evaluate(parser.read_examples([treebank]))["exact_match"] == 1
    assert [str(parse) for parse in parser.predict([TEXT, ["open", "it"], "", []])] == [
        HOUSE,
        "(TOP (S (VP (VB open) (NP (PRP it)))))",
        "",
        "",
    ]


@pytest.mark.parametrize(("preset", "settings"), [("fast", {}), ("paper", {"layers": 0})])
def test_conformance(small_parser, treebank, preset, settings):
    check_modality(small_parser(preset, epochs=2, **settings), [treebank])


def test_the_paper_preset_learns(small_parser, treebank):
    model = small_parser("paper", layers=0, epochs=40)
    examples = model.read_examples([treebank])
    assert model.fit(examples).evaluate(examples)["unlabeled_f1"] > 0.9


def test_binarizing_leaves_one_right_branching_tree():
    (tree,) = parse_brackets("(S (NP (A a) (B b) (C c)) (D d) (E e))")
    assert correct_trees(tree).parents.tolist() == [5, 5, 5, 6, 6, 6, -1]
    binary = correct_trees(tree, binarize=True)
    assert sorted(binary.parents.tolist()) == [-1, 5, 5, 6, 6, 7, 7, 8, 8]
    assert binary.parents[1] == binary.parents[2] and binary.parents[3] == binary.parents[4]


def test_a_parse_in_python(parser):
    (parse,) = parser.predict([TEXT])
    assert parse.to_nltk() == nltk.Tree.fromstring(HOUSE)
    assert [TEXT[a:b] for a, b in parse.offsets] == parse.words
    assert parse.vectors.shape == (13, 24)
    binary = parse.to_nltk(binary=True)
    assert max(len(node) for node in binary.subtrees()) == 2
    assert {node.label() for node in binary.subtrees() if "@" in node.label()} == {"@S", "@NP"}
    assert [str(p) for p in parser.parse_text(f"{TEXT} {TEXT}")] == [HOUSE, HOUSE]


@pytest.mark.parametrize("items", [TEXT, [["a", ""]], [None], [[1]], [["a"] * 801]])
def test_bad_items_are_refused(parser, items):
    with pytest.raises(sp.StructpredError):
        parser.predict(items)


@pytest.mark.parametrize("text", [None, [TEXT], TEXT.encode()])
def test_a_text_must_be_a_string(parser, text):
    with pytest.raises(sp.StructpredError, match="a text is a string"):
        parser.parse_text(text)


def test_line_n_out_is_line_n_in(command, model_file, tmp_path):
    lines = ["the house has a red door .", "", "f(x) )", "a " * 801, "cat", "a " * 600]
    (tmp_path / "in.txt").write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    status, output, messages = command("predict", model_file, tmp_path / "in.txt", "--tokenized")
    assert status != 0 and "in.txt, line 4: a sentence of 801 words" in messages
    trees = output.splitlines()
    assert trees[0] == HOUSE
    assert [next(parse_brackets(tree)).words if tree else [] for tree in trees[1:]] == [
        [],
        ["f-LRB-x-RRB-", "-RRB-"],
        [],
        ["cat"],
        ["a"] * 600,
    ]


def test_json_from_a_pipe(command, model_file, monkeypatch):
    text = f"open (it)\n\n  {TEXT}"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    output = command("predict", model_file, "--format", "json")[1]
    first, second = map(json.loads, output.splitlines())
    assert [text[a:b] for a, b in first["offsets"]] == first["words"] == ["open", "(", "it", ")"]
    assert [(p["label"], text[slice(*p["offsets"])]) for p in second["phrases"]] == [
        ("S", TEXT),
        ("NP", "the house"),
        ("VP", "has a red door"),
        ("NP", "a red door"),
    ]


def test_confidences_in_python_and_json(parser):
    text = f"open it.  {TEXT}\n\nthe the has has ."
    _, parse, nonsense = parser.parse_text(text)
    phrase = parse.phrases[1]
    assert phrase[:5] == ("NP", 0, 2, (10, 19), "the house")
    assert 0 < nonsense.confidence < parse.confidence <= phrase.confidence < 1
    record = json.loads(parse.to_json())
    assert [record["confidence"], *(p["confidence"] for p in record["phrases"])] == pytest.approx(
        [parse.confidence, *(p.confidence for p in parse.phrases)], abs=1e-4
    )
    assert "alternatives" not in record
    assert pickle.loads(pickle.dumps(parser.predict([TEXT])[0])).confidence == pytest.approx(
        parse.confidence, abs=1e-3
    )


def test_the_best_trees(command, model_file):
    arguments = "--text", TEXT, "--format", "json", "--set", "best=3"
    ranked = json.loads(command("predict", model_file, *arguments)[1])["alternatives"]
    brackets, scores = ([tree[key] for tree in ranked] for key in ("bracket", "score"))
    assert brackets[0] == HOUSE and len(set(brackets)) == 3
    assert scores == sorted(scores, reverse=True)
    (parse,) = sp.load(model_file, best=3).predict([TEXT])
    assert [tree.bracket for tree in parse.alternatives] == brackets


def test_pretty(command, model_file):
    assert command("predict", model_file, "--text", TEXT, "--format", "pretty")[1] == (
        "(TOP\n"
        "  (S\n"
        "    (NP (DT the) (NN house))\n"
        "    (VP (VBZ has)\n"
        "      (NP (DT a) (JJ red) (NN door)))\n"
        "    (. .)))\n"
    )


def test_words_stay_text_in_svg(parser):
    words = ["<script>", "&amp;", "]]>", '"', "a\x01"]
    picture = ElementTree.fromstring(parser.predict([words])[0].to_svg())
    shown = [node.text for node in picture if node.get("fill") == "black"]
    assert shown == [*words[:-1], "a\ufffd"]


def test_predicting_for_a_treebank_parses_its_words(command, model_file, treebank):
    assert command("predict", model_file, treebank)[1] == treebank.read_text()


def test_neighbors(command, model_file, tmp_path):
    (tmp_path / "corpus.txt").write_text(f"open it\n\n{TEXT}\nshe sees it.\nshe sees it.\n")
    output = command("neighbors", model_file, tmp_path / "corpus.txt", "--query", "she sees it.")[1]
    whole, phrases = (part.splitlines()[1:] for part in output.split("\n\n"))
    assert whole[0] == "1.000\tS\tshe sees it ." and len(whole) == 3
    similarities = [float(line.split("\t")[0]) for line in phrases]
    assert similarities == sorted(similarities, reverse=True)
    assert any(line.endswith("VP\tsees it") for line in phrases)


def test_dropped_labels_are_not_learned_until_a_later_training(small_parser, tmp_path):
    (tmp_path / "t.mrg").write_text("( (TITLE (NP (NN Cats))))")
    model = small_parser(drop_labels=["TITLE"], epochs=1)
    examples = model.read_examples([tmp_path / "t.mrg"])
    assert model.fit(examples).describe()["labels"] == ["NP"]
    assert model.fit(examples).describe()["labels"] == ["NP", "TITLE"]


def test_an_unreadable_file_keeps_its_place_among_others(command, model_file, tmp_path):
    (tmp_path / "a.txt").write_bytes("café".encode("latin-1"))
    (tmp_path / "b.txt").write_text(TEXT)
    status, output, messages = command("predict", model_file, tmp_path)
    assert status != 0 and "a.txt, line 1 is not UTF-8" in messages
    assert output == f"\n{HOUSE}\n"


def test_parsing_imports_no_slow_library(model_file):
    script = (
        "import sys, structpred as sp;"
        f"sp.load({str(model_file)!r}).predict([\"Mr. Li's (old) cat. Go\", ['is']]);"
        "assert not {'nltk', 'torch', 'sklearn', 'spacy', 'scipy.linalg'} & set(sys.modules)"
    )
    sp.load(model_file).predict(["Mr. Li's (old) cat. Go", ["is"]])  # compiling does import SciPy
    subprocess.run([sys.executable, "-c", script], check=True)
