"""Step 4: a first vector for each word of the student, from the encoder's features of its uses."""

from collections import Counter

import numpy as np
from scipy.sparse import coo_array

from structpred_language.spelling import folded

from .common import folders
from .features import read_sentences

WIDTH = 100
LEAST_USES = 2


def main() -> None:
    _, work = folders(__doc__)
    parts = {
        path: [folded(word) for words in read_sentences(path) for word in words]
        for path in sorted(work.glob("text/*.txt"))
    }
    uses = Counter(word for words in parts.values() for word in words)
    ranks = {word: rank for rank, (word, _) in enumerate(uses.most_common())}
    counts = np.array([uses[word] for word in ranks], np.float32)[:, None]
    sums = 0
    for path, words in parts.items():
        places = [ranks[word] for word in words], np.arange(len(words))
        owners = coo_array((np.ones(len(words), np.float32), places), (len(ranks), len(words)))
        sums += owners.tocsr() @ np.load(path.with_suffix(".npy")).astype(np.float32)
    known = int((counts >= LEAST_USES).sum())
    means, weights = (sums / counts)[:known], np.sqrt(counts[:known])

    # Principal components, in which common words weigh more: it is they that carry syntax.
    means -= np.average(means, 0, weights[:, 0])
    means /= means.std(0)
    spreads, axes = np.linalg.eigh((means * weights).T @ means)
    vectors = means @ axes[:, -WIDTH:] / spreads[-WIDTH:] ** 0.25
    vectors /= vectors.std()
    with (work / "vectors.vec").open("w", encoding="utf-8") as file:
        for word, vector in zip(ranks, vectors.tolist(), strict=False):
            if word.split() == [word]:
                file.write(f"{word} {' '.join(f'{value:.3f}' for value in vector)}\n")
    print(f"wrote vectors for {known:,} words")


if __name__ == "__main__":
    main()
