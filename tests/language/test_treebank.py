import gzip

import nltk
import pytest
from hypothesis import given
from hypothesis import strategies as st

from structpred import StructpredError
from structpred_language.brackets import Bracketing, escape
from structpred_language.drawing import indented
from structpred_language.treebank import Conventions, parse_brackets, read_treebank

CLEAN = "(TOP (S (NP (PRP It)) (VP (VBD rained)) (. .)))"
PLAIN_FOR_NLTK = str.maketrans("\xa0", "_")  # it sees a space

labels = st.sampled_from(["S", "NP", "VP", "Ünï", "PP$", "A+B", "<x>"])
tags = st.sampled_from(["NN", ".", "-LRB-", "PRP$", "N-D", "''"])
words = st.text(st.sampled_from("ab0é窓*#<&\\\"'() \t\xa0\u2028"), min_size=1, max_size=5)
nested = st.recursive(
    st.tuples(tags, words), lambda node: st.tuples(labels, st.lists(node, min_size=1, max_size=3))
)
roots = st.lists(nested, min_size=1, max_size=2)


def flattened(nodes):
    tree = Bracketing([], [], [])

    def add(label, below):
        if isinstance(below, str):
            tree.words.append(below)
            tree.tags.append(label)
            return
        index, start = len(tree.phrases), len(tree.words)
        for child in below:
            add(*child)
        tree.phrases.insert(index, (start, len(tree.words), label))

    for node in nodes:
        add(*node)
    return tree


def as_nltk(label, below):
    if isinstance(below, str):
        return nltk.Tree(label, [escape(below).translate(PLAIN_FOR_NLTK)])
    return nltk.Tree(label, [as_nltk(*node) for node in below])


def read(text, **conventions):
    return [str(tree) for tree in parse_brackets(text, "t", Conventions(**conventions))]


@given(st.lists(roots, max_size=3), st.sampled_from([str, indented]))
def test_what_is_written_is_read_back(forest, write):
    trees = [flattened(nodes) for nodes in forest]
    expected = [Bracketing([escape(w) for w in t.words], t.tags, t.phrases) for t in trees]
    assert list(parse_brackets("\n".join(map(write, trees)))) == expected


@given(roots)
def test_nltk_reads_the_same_tree(nodes):
    line = str(flattened(nodes)).translate(PLAIN_FOR_NLTK)
    assert nltk.Tree.fromstring(line) == as_nltk("TOP", nodes)


@given(roots, st.data())
def test_white_space_between_tokens_changes_nothing(nodes, data):
    line = str(flattened(nodes))
    gaps = st.sampled_from(["", " ", "\t", "\r\n", "\n\n  "])
    spread = "".join(data.draw(gaps) + c + data.draw(gaps) if c in "()" else c for c in line)
    assert read(spread) == [line]


@given(roots, st.data())
def test_a_lost_bracket_is_never_read_silently(nodes, data):
    line = str(flattened(nodes))
    lost = data.draw(st.sampled_from([i for i, c in enumerate(line) if c in "()"]))
    with pytest.raises(StructpredError, match=r"line 2: "):
        read(f"{CLEAN}\n{line[:lost]}{line[lost + 1 :]}\n{CLEAN}")


@pytest.mark.parametrize(
    "text",
    [
        "( (S (NP (PRP It)) (VP (VBD rained)) (. .)) )",
        "((S (NP (PRP It)) (VP (VBD rained)) (. .)))",
        "(ROOT (S (NP (PRP It)) (VP (VBD rained)) (. .)))",
        "(S (NP (PRP It)) (VP (VBD rained)) (. .))",
        "(S-1 (NP-SBJ=2 (PRP It)) (VP (VBD rained) (S (NP (-NONE- *T*-1)))) (. .))",
        "( (S (C 0) (NP-SBJ *con*) (NP (PRP It)) (VP (VB *) (VBD rained) (WNP-1 0) (NP *T*-1))"
        " (CODE <P_2>) (. .)) (ID BOOK,1.2))",
        f"( (CODE <heading>) (ID BOOK,1.1))\n( (CODE (SYM SpeakerA1) (. .)))\n{CLEAN}",
        f"My trees (week 2)\nby Ann\n\n{CLEAN}\n\x1a",
        "(S\n\xa0\xa0(NP (PRP It))\n\xa0 (VP (VBD rained)) (. .))",
        "( (META (ID-LOCAL a.psd,.1) (COMMENT not sure))"
        " (S (NP (PRP It (lemma it))) (VP (VBD rained (lemma rain) (exp_seg rain ed))) (. .)))",
        f"*x* Copyright (C) 1995 *x*\n<S ID=1>\n{CLEAN}\n</S>\n# (a comment\n",
    ],
)
def test_published_forms_give_the_same_tree(text):
    assert read(text) == [CLEAN]


def test_words_that_look_like_traces_stay():
    line = "(TOP (NP (CD 0) (SYM *) (RB *very*) (NNP 0) (ID kort) (NN 5\xa0mg)))"
    assert read(line) == [line]


def test_a_phrase_named_meta_keeps_its_words():
    assert read("( (META (UH um)) (NN rain))") == ["(TOP (META (UH um)) (NN rain))"]


def test_a_name_with_a_lemma_is_one_word():
    (tree,) = parse_brackets("(NP (person Ann Lee (lemma Ann Lee)) (grm \\( (lemma \\())) ")
    assert (tree.words, tree.tags) == (["Ann\xa0Lee", "("], ["person", "grm"])


@pytest.mark.parametrize(
    ("leaves", "words"),
    [
        ("(SYM :\\))", [":)"]),
        ("(A \\() (B \\))", ["(", ")"]),
        ("(A \\) (B b)", ["\\", "b"]),
        ("(A \\ ) (B \\))", ["\\", ")"]),
    ],
)
def test_backslashes(leaves, words):
    assert [tree.words for tree in parse_brackets(f"(S {leaves})\n" * 2)] == [words, words]


def test_trees_without_tags():
    lines = ["(TOP (S (NP the owl) (VP sat (PP on (NP it)))))", "(TOP (S (NP owls) (VP sleep)))"]
    assert read("\n".join(lines)) == lines
    for tree in (list(parse_brackets("\n".join(lines)))[1], next(parse_brackets(lines[1]))):
        assert (tree.tags, tree.phrases) == (["", ""], [(0, 2, "S"), (0, 1, "NP"), (1, 2, "VP")])


def test_traces_in_trees_without_tags():
    assert read("(S (NP-SBJ *) (VP say (SBAR 0 (S (NP 0 cats) cost $ 5 *U*))))") == [
        "(TOP (S (VP say (SBAR (S (NP 0 cats) cost $ 5)))))"
    ]


def test_a_few_words_without_tags_are_refused_until_a_setting_decides():
    text = "(S (NP (N New York)) (VP (V sleeps)))"
    with pytest.raises(StructpredError, match=r"'New' has no tag.*tagged=false.*tagged=true"):
        read(text)
    assert next(parse_brackets(text, "t", Conventions(tagged=True))).tags == ["N", "V"]
    assert len(next(parse_brackets(text, "t", Conventions(tagged=False))).phrases) == 5


def test_glued_lemmas():
    glued = "(S (A Var-vera) (B e-mails-email) (C emails-e-mail) (D ---) (NP *T*-1) (. .-.))"
    assert read(f"{glued}\n(S (A x) (B y-y))", lemma_separator="-") == [
        "(TOP (S (A Var) (B e-mails) (C emails) (D -) (. .)))",
        "(TOP (S (A x) (B y)))",
    ]
    plain = "(TOP (NP (DT a) (JJ well-known) (NN fact)))"
    assert read(plain, lemma_separator="-") == [plain]
    with pytest.warns(UserWarning, match="lemma_separator=-"):
        read(glued * 2)


def test_function_tags_are_kept_without_their_indices():
    text = "(S-TPC=2 (NP-SBJ-1 (PRP It)) (PP-LOC-PRD (IN in)))"
    assert read(text, function_tags=True) == [
        "(TOP (S-TPC (NP-SBJ (PRP It)) (PP-LOC-PRD (IN in))))"
    ]


def test_a_deep_tree_needs_no_recursion():
    line = "(TOP " + "(X (A a) " * 5000 + "(A a)" + ")" * 5001
    (tree,) = parse_brackets(line)
    assert str(tree) == line
    assert read(indented(tree)) == [line]


def test_a_folder_as_people_save_it(tmp_path):
    folder = tmp_path / "mes données"
    (folder / "02").mkdir(parents=True)
    (folder / "A.MRG").write_bytes(f"\ufeff{CLEAN}\r\n\r\n".encode())
    (folder / "02" / "trees.txt").write_text(f"\ufeff{CLEAN}", encoding="utf-8")
    (folder / "README").write_text(f"Trees look like this:\n{CLEAN}")
    (folder / "LICENSE.txt").write_text("(C) somebody")
    for stray in (".DS_Store", "._A.MRG"):
        (folder / stray).write_bytes(b"\0\xff")
    (folder / "b.mrg.gz").write_bytes(gzip.compress(CLEAN.encode()))
    (folder / "c.gz").write_bytes(gzip.compress(CLEAN.encode()))
    (folder / "d.txt").write_text(f"My trees, week 2\n\n{CLEAN}")
    (folder / "e.txt").write_bytes(CLEAN.encode("utf-16"))
    (folder / "notes.txt").write_text("Ask Ann.")
    with pytest.warns(UserWarning, match=r"skipped [^,]*e.txt, [^,]*notes.txt: "):
        assert [str(tree) for tree in read_treebank([folder])] == [CLEAN] * 5


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"(S (NN a))\n(S\n(NP two words))", r"bad.mrg, line 3: the word 'two' has no tag"),
        (b"just text", r"bad.mrg, line 1: expected a bracketed tree"),
        (CLEAN.encode("utf-16"), r"bad.mrg, line 1 is not UTF-8"),
        (b"\n", r"no bracketed trees in .*bad.mrg"),
    ],
)
def test_errors_name_the_file(tmp_path, content, message):
    (tmp_path / "bad.mrg").write_bytes(content)
    with pytest.raises(StructpredError, match=message):
        read_treebank([tmp_path / "bad.mrg"])
