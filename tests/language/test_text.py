import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer

from structpred.files import stream_lines
from structpred_language.text.lines import BLOCK, line_by_line, lines_of, running_text, tokenized
from structpred_language.text.tokenizer import Tokenizer

PENN = Tokenizer(respells_quotes=True)
MODERN = Tokenizer(splits_at="-/", bound_prefixes=["non"], sentence_starters=["the"])


def split(text, tokenizer=MODERN):
    items = running_text(lines_of(text), "text", tokenizer)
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
    assert PENN.sentence(sentence).words == NLTKWordTokenizer().tokenize(sentence)


@pytest.mark.parametrize(
    "spaced",
    [
        "A well| -| known non-profit and| /| or 1/2| .",
        "“| It| ’s fine|,| ”| he said| —| is| n’t it|?",  # noqa: RUF001
        "Ask AT&T at a.b@c.org or (| https://c.org/a-b?x=1| )| .",
        "It costs €| 5| …",
        "See https://a.org/Cat_(pet)|, /usr/bin/env or C:\\Users\\me| .",
        "Thanks @ann| !| 👍🏽| 👨\u200d👩\u200d👧| 🇩🇪 ok| :) #fun",
        "He said '| hi| ' in the '90s|; O'Brien| 's dog should| n't| 've| .",
        "Use C++ w/o US$| 3,000.50|, -5 or .5 at 20| °C by e-mail| .",
        "A cafe\u0301 in नमस्ते is soft\xadly lit| .",
        "It is shut| . No. 5 is open|, e.g. at 5 p.m. daily| .",
        "2. Add 2 tbsp. sugar| .",
    ],
)
def test_modern_habits(spaced):
    """A bar marks a split that the text has no space for."""
    spaced = spaced.replace("| ", "|")
    assert MODERN.sentence(spaced.replace("|", "")).words == spaced.replace("|", " ").split()


@given(st.text(st.sampled_from("aZ1é.,:'’\"`-/&@()“”…* \n\t\xa0\x1c\u200b"), max_size=30))  # noqa: RUF001
def test_words_are_the_text_at_their_offsets(text):
    items = list(running_text(lines_of(text), "text", MODERN))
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
    assert modern.sentence(text).words == ['"', "Short", "-", "term", "non-sense", '"']
    assert penn.sentence(text).words == ["``", "Short-term", "non-sense", "''"]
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
        ("“Why? ” she asked.", 1),
        ("1. Open the door.", 1),
        ("I. Scope\nA. First\nB. Second", 3),
        ("> a quote that\n> goes on", 1),
        ("P.S. It was late.The code calls System.Out first.", 2),
        ("It is No.\n5 in Fig. 2.", 1),
        ("Ask Mr. The about it.", 1),
        ("I said no. Ann left.", 2),
        ("Take vitamin C. The cold will pass.", 2),
        ('"Why?" Tom asked. "Stop!" Ann ran.', 3),
        ("J. A. Smith et al. (2020) agree.[3] So do I. Bob does not.", 3),
        ("Wait... what? Yahoo! is up . . . and away.", 2),
        ("i went home. it was late", 2),
        ("He ate a fig. Bob did not.", 2),
        ("Buy these\n- eggs\n- milk and\n  bread", 3),
        ("# Steps\nFirst\n1. Open it\n2. Close it", 4),
        ("The count rose from eleven to\n12. Then it fell.", 2),
    ],
)
def test_hard_sentence_ends(text, count):
    assert len(split(text)) == count


def test_a_smiley_ends_its_own_sentence():
    assert split("Great! 😀 See you. :) Bye") == ["Great ! 😀", "See you . :)", "Bye"]


@pytest.mark.parametrize(
    "gap",
    ["\xa0", "\u200b ", "\u200b", " \u200e", "\u2009", "\u3000", "\t", "\r", "\u2028", "\x0c"],
)
def test_odd_white_space_is_white_space(gap):
    text = f"{gap}It is shut. Mr. Reed left. It opens.{gap}".replace(" ", gap)
    assert split(text) == ["It is shut .", "Mr. Reed left .", "It opens ."]


def test_a_line_of_invisible_characters_is_blank():
    assert split("A title\n\u200b\xa0\nText") == ["A title", "Text"]


@pytest.mark.parametrize(
    "unit", [".", "a.", "a-", "a@", "http://a", "(", "! ", "😀", "a's", "- \n"]
)
def test_endless_repeats_take_no_endless_time(unit):
    text = f"{unit * 240} " * 100
    assert "".join(split(text)).replace(" ", "") == "".join(text.split())


def test_items_are_named_by_their_line():
    items = running_text(["\n", "One. Two\n", "more. Three.\n", "Four\n"], "f", MODERN)
    assert [item.name for item in items] == ["f, line 2", "f, line 2", "f, line 3", "f, line 4"]


def test_one_huge_line_is_streamed():
    text = "The cat sat on a mat. " * 12_000
    stream = io.StringIO(text)
    items = running_text(stream_lines(stream, "f", BLOCK), "f", MODERN)
    first = next(items)
    assert stream.tell() <= BLOCK
    found = [item.value for item in (first, *items)]
    assert [(s.start, s.text) for s in found] == [(22 * i, text[:21]) for i in range(12_000)]


def test_a_finished_line_is_answered_before_the_next_is_read():
    lines = iter(["It has a window.\n", "More"])
    assert next(running_text(lines, "pipe", MODERN)).value.words[-1] == "."
    assert list(lines) == ["More"]


def test_tokenized_lines_keep_their_tokens():
    items = line_by_line(["a\tb  5\xa0mg\n", "\n", " a.\n"], "f", tokenized)
    assert [(item.value.words, item.value.offsets) for item in items] == [
        (["a", "b", "5\xa0mg"], [(0, 1), (2, 3), (5, 9)]),
        ([], []),
        (["a."], [(12, 14)]),
    ]
    assert tokenized("\ufeffa\u3000b\u200b c\xa0").words == ["a", "b", "c"]


def test_respelled_quotes_keep_their_offsets():
    sentence = PENN.sentence('Say "no"', start=10)
    assert sentence.words == ["Say", "``", "no", "''"]
    assert sentence.offsets == [(10, 13), (14, 15), (15, 17), (17, 18)]
