import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer

from structpred_language import sentences
from structpred_language.files import stream_lines
from structpred_language.tokenizer import Tokenizer

PENN = Tokenizer(respells_quotes=True)
MODERN = Tokenizer(splits_at="-/", bound_prefixes=["non"], sentence_starters=["the"])


def split(text, tokenizer=MODERN):
    items = sentences.running_text(sentences.lines_of(text), "text", tokenizer)
    return [" ".join(item.value.words) for item in items]


@pytest.mark.parametrize(
    "sentence",
    [
        "The house has a window.",
        "Well, we cannot; they're gonna go: now!",
        "\"Mr. Li's well-known dog didn't cost $3,000.50 (or 5%),\" she said...",
        "The boys' team--all of it--left at 3:30, didn't it?",
        'He said, "Go home."',
    ],
)
def test_penn_habits_are_nltks(sentence):
    assert PENN.split(sentence)[0] == NLTKWordTokenizer().tokenize(sentence)


@pytest.mark.parametrize(
    "spaced",
    [
        "A well| -| known non-profit and| /| or 1/2| .",
        "“| It| ’s fine|,| ”| he said| —| is| n’t it|?",  # noqa: RUF001
        "Ask AT&T at a.b@c.org or (| https://c.org/a-b?x=1| )| .",
        "It costs €| 5| …",
    ],
)
def test_modern_habits(spaced):
    """A bar marks a split that the text has no space for."""
    spaced = spaced.replace("| ", "|")
    assert MODERN.split(spaced.replace("|", ""))[0] == spaced.replace("|", " ").split()


@given(st.text(st.sampled_from("aZ1é.,:'’\"`-/&@()“”…* \n\t\xa0\x1c\u200b"), max_size=30))  # noqa: RUF001
def test_words_are_the_text_at_their_offsets(text):
    items = list(sentences.running_text(sentences.lines_of(text), "text", MODERN))
    for item in items:
        assert [text[a:b] for a, b in item.value.offsets] == item.value.words
    found = "".join(word for item in items for word in item.value.words)
    assert found == "".join(text.replace("\u200b", "").split())


def test_habits_are_learned_from_the_treebank():
    modern = [
        '" A far - off , long - term , up - beat non-stop plan "',
        "See approx. one non-profit and / or two .",
    ] * 2
    penn = ["`` A long-term plan for Grp. X ''"] * 2
    modern, penn = (Tokenizer.learn([s.split() for s in bank]) for bank in (modern, penn))
    text = '"Short-term non-sense"'
    assert modern.split(text)[0] == ['"', "Short", "-", "term", "non-sense", '"']
    assert penn.split(text)[0] == ["``", "Short-term", "non-sense", "''"]
    assert split("Ask Grp. Z now.", penn) == ["Ask Grp. Z now ."]
    assert split("Ask Grp. Z now.", modern) == ["Ask Grp .", "Z now ."]


def test_sentence_splitting():
    text = "A title\n\nMr.\nJ. Smith is in\nthe U.S. The end?  Yes.\r\n\r\n\r\n(Surely.) Done"
    assert split(text) == [
        "A title",
        "Mr. J. Smith is in the U.S .",
        "The end ?",
        "Yes .",
        "( Surely . )",
        "Done",
    ]


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ('"Why?" she asked.', 1),
        ("1. Open the door.", 1),
        ("It is No.\n5 in Fig. 2.", 1),
        ("Ask Mr. The about it.", 1),
        ("I said no. Ann left.", 2),
        ("Take vitamin C. The cold will pass.", 2),
    ],
)
def test_hard_sentence_ends(text, count):
    assert len(split(text)) == count


def test_items_are_named_by_their_line():
    items = sentences.running_text(["\n", "One. Two\n", "more. Three.\n", "Four\n"], "f", MODERN)
    assert [item.name for item in items] == ["f, line 2", "f, line 2", "f, line 3", "f, line 4"]


def test_one_huge_line_is_streamed():
    text = "The cat sat on a mat. " * 12_000
    stream = io.StringIO(text)
    items = sentences.running_text(stream_lines(stream, "f", sentences.BLOCK), "f", MODERN)
    first = next(items)
    assert stream.tell() <= sentences.BLOCK
    found = [item.value for item in (first, *items)]
    assert [(s.start, s.text) for s in found] == [(22 * i, text[:21]) for i in range(12_000)]


def test_a_finished_line_is_answered_before_the_next_is_read():
    lines = iter(["It has a window.\n", "More"])
    assert next(sentences.running_text(lines, "pipe", MODERN)).value.words[-1] == "."
    assert list(lines) == ["More"]


def test_tokenized_lines_keep_their_tokens():
    items = sentences.tokenized_lines(["a\tb  5\xa0mg\n", "\n", " a.\n"], "f")
    assert [(item.value.words, item.value.offsets) for item in items] == [
        (["a", "b", "5\xa0mg"], [(0, 1), (2, 3), (5, 9)]),
        ([], []),
        (["a."], [(12, 14)]),
    ]
