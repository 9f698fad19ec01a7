"""Fine-tunes a Hugging Face encoder end to end, through the chart, to bracket sentences.

python examples/fine_tune_encoder.py TREES.mrg [ENCODER]

TREES.mrg has one Penn tree on each line. It needs the extra [pretrained].
"""

import random
import sys
from pathlib import Path

import nltk
import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer

import structpred as sp
from structpred.torch import TreeBatch, TreeLayer

WIDTH, BATCH = 64, 16


class Bracketer(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.tokenizer, self.encoder = (
            AutoTokenizer.from_pretrained(name),
            AutoModel.from_pretrained(name),
        )
        # For each word: its leaf, the gap after it, and spans that start and that end at it.
        self.roles = torch.nn.Linear(self.encoder.config.hidden_size, 4 * WIDTH)
        self.trees = TreeLayer(WIDTH, chains=True)

    def loss(self, trees: list[nltk.Tree]) -> torch.Tensor:
        sentences, device = [tree.leaves() for tree in trees], self.roles.weight.device
        chains = [sp.Chain(np.empty((len(words), 0))) for words in sentences]
        batch = TreeBatch(chains, list(map(correct_trees, trees)), device)
        pieces = self.tokenizer(
            sentences, is_split_into_words=True, padding=True, return_tensors="pt"
        )
        states = self.encoder(**pieces.to(device)).last_hidden_state
        first_pieces = [
            states[row, pieces.word_to_tokens(row, word).start]
            for row, words in enumerate(sentences)
            for word in range(len(words))
        ]
        roles = self.roles(torch.stack(first_pieces)).view(-1, 4, WIDTH)
        return self.trees.loss(batch, roles[:, 0].tanh(), roles[batch.edges[:, 0], 1], roles[:, 2:])


def correct_trees(tree: nltk.Tree) -> sp.CorrectTrees:
    numbered = tree.copy(deep=True)
    for number, place in enumerate(tree.treepositions("leaves")):
        numbered[place] = number
    spans = [(part.leaves()[0], part.leaves()[-1] + 1) for part in numbered.subtrees()]
    return sp.CorrectTrees.from_spans(len(tree.leaves()), spans)


def fine_tune(
    path: str, encoder: str = "google-bert/bert-base-cased", steps: int = 200
) -> list[float]:
    trees = [
        nltk.Tree.fromstring(line) for line in Path(path).read_text("utf-8").splitlines() if line
    ]
    model = Bracketer(encoder).to("cuda" if torch.cuda.is_available() else "cpu").train()
    heads = [*model.roles.parameters(), *model.trees.parameters()]
    groups = [{"params": model.encoder.parameters(), "lr": 5e-5}, {"params": heads, "lr": 2e-3}]
    optimizer, losses = torch.optim.AdamW(groups), []
    for step in range(steps):
        loss = model.loss(random.sample(trees, min(BATCH, len(trees))))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        print(f"step {step + 1}  loss {losses[-1]:.3f}")
    return losses


if __name__ == "__main__":
    fine_tune(*sys.argv[1:3])
