"""Captioning beside the bare image encoder, and our scorers beside pycocoevalcap's.

The scorers are compared if pycocoevalcap and Java are installed.

    python benchmarks/caption_speed.py captions_test.json [--model MODEL] [--images 96]
"""

import argparse
import contextlib
import io
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import structpred as sp
from structpred_caption.scoring.metric import caption_figures
from structpred_caption.words import tokenize

ENCODER_BATCH = 6  # the fastest on a CPU


def race(rivals, rounds=3):
    """Each rival's best wall and CPU seconds. They take turns, so that noise hits all alike."""
    times = {name: [] for name in rivals}
    for _ in range(rounds):
        for name, work in rivals.items():
            start = np.array([time.perf_counter(), time.process_time()])
            work()
            times[name].append([time.perf_counter(), time.process_time()] - start)
    return {name: np.min(runs, axis=0) for name, runs in times.items()}


def time_captioning(model, items, batch):
    featurizer = model.encoder.featurizer
    encoder, side = featurizer.load_encoder("cpu"), featurizer.resolution
    pixels = np.random.default_rng(0).standard_normal((len(items), 3, side, side), np.float32)
    step, starts = min(batch, ENCODER_BATCH), range(0, len(items), batch)
    times = race(
        {
            "encoder alone": lambda: [
                encoder(pixel_values=pixels[i : i + step]) for i in range(0, len(items), step)
            ],
            "file to caption": lambda: [
                caption.text for i in starts for caption in model.predict(items[i : i + batch])
            ],
        }
    )
    for rival, seconds in times.items():
        (wall, cpu), ratios = 1000 * seconds / len(items), seconds / times["encoder alone"]
        print(
            f"batch {batch:3}  {rival:16} {wall:5.1f} ms an image ({ratios[0]:.2f}x), "
            f"CPU {cpu:5.1f} ms ({ratios[1]:.2f}x)"
        )


def coco_scores(captions, references):
    from pycocoevalcap.bleu.bleu import Bleu
    from pycocoevalcap.cider.cider import Cider
    from pycocoevalcap.rouge.rouge import Rouge
    from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

    truth, ours = (
        PTBTokenizer().tokenize({i: [{"caption": t} for t in each] for i, each in enumerate(texts)})
        for texts in (references, [[caption] for caption in captions])
    )
    with contextlib.redirect_stdout(io.StringIO()):
        cider, bleu, rouge = (s.compute_score(truth, ours)[0] for s in (Cider(), Bleu(), Rouge()))
    return {"cider": cider, "bleu4": bleu[3], "rouge_l": rouge}


def our_scores(captions, references):
    truth = [list(map(tokenize, texts)) for texts in references]
    return caption_figures(list(map(tokenize, captions)), truth)


def time_scoring(examples):
    """Each image's first caption against its others."""
    texts = [e.reference[0] for e in examples], [e.reference[1:] for e in examples]
    times = race({"ours": lambda: our_scores(*texts), "theirs": lambda: coco_scores(*texts)})
    ours, theirs = our_scores(*texts), coco_scores(*texts)
    print(
        f"scoring {len(examples)} images: {times['ours'][0]:.3f} s, pycocoevalcap "
        f"{times['theirs'][0]:.3f} s; largest difference "
        f"{max(abs(ours[name] - value) for name, value in theirs.items()):.5f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="captions")
    parser.add_argument("--images", type=int, default=96)
    arguments = parser.parse_args()

    model = sp.load(arguments.model, "cpu")
    examples = model.read_examples([arguments.data])
    items = [example.item for example in examples[: arguments.images]]
    time_captioning(model, items, model.batch_size)
    time_captioning(model, items[:16], 1)
    if find_spec("pycocoevalcap"):
        time_scoring(examples)


if __name__ == "__main__":
    main()
