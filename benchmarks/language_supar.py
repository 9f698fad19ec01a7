"""SuPar 1.1.4's CRF constituency parser at its default size, as the language benchmark runs it."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import supar
import torch
from supar.utils import Dataset

warnings.filterwarnings("ignore", module="supar")  # it predates this PyTorch

# SuPar's package has defaults for the network's sizes, but none for the optimizer.
TRAINING = {"lr": 2e-3, "betas": (0.9, 0.9), "eps": 1e-12}
DECAY_PER_STEP = 0.75 ** (1 / 5000)


class Supar:
    """Builds a new parser for a file of trees, one a line and free of traces."""

    def __init__(self, trees: Path, device: str, threads: int) -> None:
        if device == "cpu":
            torch.cuda.is_available = lambda: False  # SuPar has no other switch
        elif not torch.cuda.is_available():
            raise SystemExit("--device cuda needs a PyTorch that finds a GPU")
        torch.set_num_threads(threads)
        torch.manual_seed(0)
        self.parser = supar.CRFConstituencyParser.build(
            str(trees.with_suffix(".supar")),
            build=True,
            train=str(trees),
            encoder="lstm",
            feat=["char"],
            embed=None,
            mbr=True,
            clip=5.0,
            update_steps=1,
        )

    def epochs(self, trees: Path, batch_tokens: int) -> Iterator[None]:
        """Runs SuPar's own training epoch again and again, pausing after each."""
        parser = self.parser
        parser.transform.train()
        data = Dataset(parser.transform, str(trees)).build(batch_tokens, 32, True)
        parser.optimizer = torch.optim.Adam(parser.model.parameters(), **TRAINING)
        parser.scheduler = torch.optim.lr_scheduler.ExponentialLR(parser.optimizer, DECAY_PER_STEP)
        while True:
            parser.transform.train()
            parser._train(data.loader)
            yield

    def parse(self, sentences: list[list[str]]) -> list[str]:
        """Tokens to bracket strings. Without MBR decoding, which is SuPar's faster way."""
        parsed = self.parser.predict(sentences, mbr=False, verbose=False)
        return [tree.pformat(margin=10**9) for tree in parsed.trees]
