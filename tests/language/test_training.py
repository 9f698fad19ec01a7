import json
import re

import pytest

import structpred as sp
from structpred.training.splits import folds, hold_out

QUICK = {"epochs": 15, "learning_rate": 0.02}


def rewritten(treebank, tmp_path, pattern, replacement):
    path = tmp_path / "rewritten.mrg"
    path.write_text(re.sub(pattern, replacement, treebank.read_text()))
    return path


def test_a_treebank_without_tags(small_parser, parser, treebank, tmp_path):
    path = rewritten(treebank, tmp_path, r"\([^\s()]+ ([^\s()]+)\)", r"\1")
    model = small_parser(**QUICK)
    examples = model.read_examples([path])
    model.fit(examples).save(tmp_path / "m")
    (parse,) = sp.load(tmp_path / "m").predict(["she sees a cat."])
    assert str(parse) == "(TOP (S (NP she) (VP sees (NP a cat)) .))"
    assert parse.to_nltk().leaves() == parse.words and parse.tags is None
    assert json.loads(parse.to_json())["tags"] == [None] * 5
    figures = parser.evaluate(examples)
    assert figures["labeled_f1"] == 1 and "tag_accuracy" not in figures

    mixed = small_parser(**QUICK).fit(examples + model.read_examples([treebank]))
    assert mixed.describe()["tags"] == parser.describe()["tags"]


def test_function_tags(small_parser, parser, model_file, treebank, tmp_path):
    path = rewritten(treebank, tmp_path, r"\(S \(NP ", "(S (NP-SBJ-1 ")
    model = small_parser(function_tags=True, **QUICK)
    model.fit(model.read_examples([path])).save(tmp_path / "m")
    model = sp.load(tmp_path / "m")
    assert str(model.predict(["she has it."])[0]).startswith("(TOP (S (NP-SBJ (PRP she))")
    assert model.evaluate(model.read_examples([treebank]))["labeled_f1"] > 0.9
    assert parser.evaluate(parser.read_examples([path]))["labeled_f1"] == 1
    strict = sp.load(model_file, score_function_tags=True)
    assert 0.7 < strict.evaluate(strict.read_examples([path]))["labeled_f1"] < 0.9

    for file, setting in [(model_file, True), (tmp_path / "m", False)]:
        with pytest.raises(sp.StructpredError, match="function tags"):
            sp.load(file, function_tags=setting).predict(["it"])


def test_training_calibrates_on_unseen_dev_trees(small_parser, treebank, tmp_path):
    model = small_parser(**QUICK)
    examples = model.read_examples([treebank])
    unlike = model.read_examples([rewritten(treebank, tmp_path, r"\(NP \((\S+) ", r"(X (\1 un")])
    model.fit(examples, examples[:0])
    before = model.predict(["she has it."])[0].confidence
    model.fit(examples, unlike).save(tmp_path / "m")
    assert sp.load(tmp_path / "m").predict(["she has it."])[0].confidence < before / 2


def test_repeated_sentences_stay_on_one_side(parser, treebank):
    examples = parser.read_examples([treebank]) * 2
    extra = [e._replace(item=parser.tokenizer.sentence(f"w{n}")) for n, e in enumerate(examples)]
    for training, test in [*folds(examples, 3, 0), hold_out(examples + extra, 0.3, 0)]:
        seen = {tuple(example.item.words) for example in training}
        assert test and seen.isdisjoint(tuple(example.item.words) for example in test)
