import structpred as sp
from structpred_language.lookups import WordLookups
from structpred_language.sentences import from_tokens


def ids(known, words):
    featurizer = WordLookups(min_affix_types=1)
    featurizer.fit_transform([sp.Example(from_tokens(known), None)])
    return featurizer.lookups([from_tokens(words)]).tolist()


def test_an_unknown_word_is_read_with_the_common_marks():
    known = ["n't", "e-mail", "``", "-5", "ok"]
    assert ids(known, ["n\u02bct", "e\u2011mail", "«", "\u22125", "o\u2060k"]) == ids(known, known)


def test_a_known_word_keeps_its_marks():
    guillemet, quote = ids(["«", "``"], ["«", "``"])
    assert guillemet[0] != quote[0]
