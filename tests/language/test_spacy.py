import re
import shutil
from pathlib import Path

import pytest

import structpred as sp

spacy = pytest.importorskip("spacy")

TEXT = "\n she  has\na red door.\n\nopen it \n"
FIRST = "(S (NP (PRP she)) (VP (VBZ has) (NP (DT a) (JJ red) (NN door))) (. .))"
SECOND = "(S (VP (VB open) (NP (PRP it))))"


def pipeline(model_file, *before, **config):
    nlp = spacy.blank("en")
    for name in before:
        nlp.add_pipe(name)
    nlp.add_pipe("structpred", config={"model": str(model_file), **config})
    return nlp


def trees(doc):
    return [sentence._.parse_string for sentence in doc.sents]


def texts(spans):
    return [" ".join(span.text.split()) for span in spans]


@pytest.mark.parametrize("before", [(), ("sentencizer",)])
def test_benepars_attributes(model_file, before):
    doc = pipeline(model_file, *before)(TEXT)
    assert trees(doc) == [FIRST, SECOND]
    first, second = doc.sents
    assert (first._.labels, second._.labels, first._.parent) == (("S",), ("S", "VP"), None)
    subject, verb_phrase, period = first._.children
    assert texts([subject, verb_phrase, period]) == ["she", "has a red door", "."]
    assert (subject._.labels, period._.labels, list(subject._.children)) == (("NP",), (), [])
    assert texts(verb_phrase._.constituents) == (
        ["has a red door", "has", "a red door", "a", "red", "door"]
    )
    door = verb_phrase[-1]
    assert (door._.parse_string, door.tag_, door._.parent.text) == ("(NN door)", "NN", "a red door")
    assert door._.parent._.parent == verb_phrase
    with pytest.raises(sp.StructpredError, match="'red door' is no constituent"):
        verb_phrase[-2:]._.labels  # noqa: B018


def test_the_manuals_example(capsys):
    page = (Path(__file__).parents[2] / "docs" / "spacy.md").read_text(encoding="utf-8")
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert "['The house', 'a window']" in capsys.readouterr().out


def test_a_pipe_parses_its_documents_together(model_file, monkeypatch):
    nlp, sizes = pipeline(model_file), []
    parser = nlp.get_pipe("structpred").parser
    predict = parser.predict
    monkeypatch.setattr(parser, "predict", lambda items: sizes.append(len(items)) or predict(items))
    docs = list(nlp.pipe([TEXT, "", " \n", "open it"]))
    assert list(map(trees, docs)) == [[FIRST, SECOND], [], [""], [SECOND]]
    assert sizes == [3]


def test_confidences_on_request(model_file, parser):
    sentence = next(pipeline(model_file, confidence=True)(TEXT).sents)
    (parse,) = parser.predict(["she has a red door."])
    found = [span._.confidence for span in sentence._.constituents if span._.labels]
    assert found == pytest.approx([phrase.confidence for phrase in parse.phrases], abs=0.01)
    with pytest.raises(sp.StructpredError, match="confidence"):
        next(pipeline(model_file)(TEXT).sents)._.confidence  # noqa: B018


def test_given_tags_are_kept(model_file):
    nlp = pipeline(model_file)
    doc = nlp(spacy.tokens.Doc(nlp.vocab, ["open", "it"], tags=["V", ""]))
    assert trees(doc) == [SECOND.replace("VB", "V")]


def test_a_sentence_past_the_limit_spoils_no_other(model_file):
    with pytest.warns(UserWarning, match="6 words is past the limit of 5"):
        first, second = pipeline(model_file, settings={"max_leaves": 5})(TEXT).sents
    assert second._.parse_string == SECOND
    with pytest.raises(sp.StructpredError):
        first._.parse_string  # noqa: B018


def test_pipelines_and_documents_are_saved_whole(model_file, tmp_path):
    moved = shutil.copy(model_file, tmp_path / "gone.safetensors")
    nlp = pipeline(moved)
    nlp.to_disk(tmp_path / "nlp")
    moved.unlink()
    doc = spacy.load(tmp_path / "nlp")(TEXT)
    assert trees(doc) == trees(pipeline(moved).from_bytes(nlp.to_bytes())(TEXT)) == [FIRST, SECOND]
    assert trees(spacy.tokens.Doc(nlp.vocab).from_bytes(doc.to_bytes())) == [FIRST, SECOND]


def test_trees_of_other_tokens_are_refused(model_file):
    doc = pipeline(model_file)(TEXT)
    with doc.retokenize() as retokenizer:
        retokenizer.merge(doc[1:3])
    with pytest.raises(sp.StructpredError, match="tokens have changed"):
        trees(doc)
