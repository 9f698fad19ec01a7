"""Step 1: choose the plain text and run the encoder over it, which is the costliest part.

Each part is a sample of all the kinds of text. A run that was stopped goes on where it was.
"""

import random
from pathlib import Path

import structpred as sp

from .common import folders
from .features import FeatureStore

# The share of each file's sentences to take. Repetitive kinds get less.
SHARES = {
    "tokenized/web.txt": 1.0,
    "tokenized/masc.txt": 1.0,
    "tokenized/wikipedia.txt": 0.55,
    "raw/fiction.txt": 1.0,
    "raw/news.txt": 0.85,
    "raw/chat.txt": 0.55,
    "raw/speeches.txt": 0.55,
    "raw/recipes.txt": 0.7,
    "raw/requests.txt": 0.3,
    "raw/service-dialogue.txt": 0.25,
}
PARTS = 40
PARTS_USED = 32  # on a short budget, more epochs gain as much as more text
LONGEST = 80  # words


def choose_text(folder: Path) -> list[list[str]]:
    """The sentences for the teacher to parse, shuffled."""
    tokenizer = sp.load("english").tokenizer
    sentences: list[list[str]] = []
    for name, share in SHARES.items():
        lines = (folder / name).read_text(encoding="utf-8").splitlines()
        if "wikipedia" in name:  # doubled apostrophes are markup there
            lines = [line for line in lines if "''" not in line]
        for line in lines[: round(share * len(lines))]:
            sentences.append(
                tokenizer.sentence(line).words if name.startswith("raw") else line.split()
            )
    random.Random(0).shuffle(sentences)
    return [words for words in sentences if 0 < len(words) <= LONGEST]


def main() -> None:
    data, work = folders(__doc__)
    sentences = choose_text(data / "english-text")
    store = FeatureStore(data, work)
    for number in range(PARTS_USED):
        path = work / "text" / f"{number:02}.txt"
        if not path.exists():
            store.encode(sentences[number::PARTS], path)
            print(f"encoded part {number + 1} of {PARTS_USED}")


if __name__ == "__main__":
    main()
