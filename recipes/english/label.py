"""Step 3: the teachers parse the plain text, and vote on each phrase and tag."""

import structpred as sp

from .common import folders
from .features import FeatureStore, read_sentences
from .voting import vote


def main() -> None:
    data, work = folders(__doc__)
    store = FeatureStore(data, work)
    teachers = [
        store.serve(sp.load(path, breadth=1.5))
        for path in sorted(work.glob("teacher-*.safetensors"))
    ]
    for text in sorted(work.glob("text/*.txt")):
        if not (path := text.with_suffix(".mrg")).exists():
            sentences = read_sentences(text)
            parses = [[p.bracketing() for p in teacher.stream(sentences)] for teacher in teachers]
            trees = map(vote, zip(*parses, strict=True))
            path.write_text("".join(f"{tree}\n" for tree in trees), encoding="utf-8")
            print(f"parsed {text.name}")


if __name__ == "__main__":
    main()
