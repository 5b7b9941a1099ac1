"""A classifier of slides in the manner of CLAM (Lu et al. 2021): gated attention over tiles."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor, nn

Bag = NDArray[np.floating]
"""The (tiles, features) vectors of one slide."""

_HIDDEN, _ATTENTION = 512, 256
_DROPOUT = 0.25
_EPOCHS = 12
_BATCH = 16
_TILES_A_STEP = 64
_openmp = ThreadpoolController().select(user_api="openmp")


@contextmanager
def _one_thread() -> Iterator[None]:
    """The operations are so small that more threads only spin. Other threads are not affected."""
    torch.get_num_threads()  # Torch sets up each thread on first use, which would undo the limit.
    with _openmp.limit(limits=1):
        yield


class _GatedAttention(nn.Module):
    def __init__(self, features: int, labels: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(features, _HIDDEN), nn.ReLU(), nn.Dropout(_DROPOUT))
        self.gate = nn.Linear(_HIDDEN, 2 * _ATTENTION)
        self.score = nn.Linear(_ATTENTION, 1)
        self.head = nn.Linear(_HIDDEN, labels)

    def forward(self, bags: list[Tensor]) -> Tensor:
        sizes = [len(bag) for bag in bags]
        hidden = self.project(torch.cat(bags))
        content, gate = self.gate(hidden).chunk(2, 1)
        scores = self.score(content.tanh() * gate.sigmoid())[:, 0]
        parts = zip(scores.split(sizes), hidden.split(sizes), strict=True)
        return self.head(torch.stack([score.softmax(0) @ tiles for score, tiles in parts]))


class Classifier:
    """Seeded. Labels are numbered from 0, and a rare one weighs as much as a common one."""

    @_one_thread()
    def __init__(
        self, bags: Sequence[Bag], truth: NDArray[np.intp], labels: int, pulse: Callable[[], None]
    ) -> None:
        tiles = np.concatenate([bag[:: 1 + len(bag) // _TILES_A_STEP] for bag in bags], dtype="f4")
        self._centre, self._spread = tiles.mean(0), tiles.std(0).mean() + 1e-6
        weights = torch.from_numpy(1 / np.bincount(truth, minlength=labels).clip(1)).float()
        random = np.random.default_rng(0)
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(0)
            self._network = _GatedAttention(tiles.shape[1], labels)
            optimiser = torch.optim.AdamW(self._network.parameters(), 5e-4, fused=True)
            for _ in range(_EPOCHS):
                order = random.permutation(len(bags))
                for batch in np.array_split(order, -(-len(order) // _BATCH)):
                    pulse()
                    some = [
                        self._tensor(random.permutation(bags[i])[:_TILES_A_STEP]) for i in batch
                    ]
                    optimiser.zero_grad()
                    wanted = torch.from_numpy(truth[batch]).long()
                    nn.functional.cross_entropy(self._network(some), wanted, weights).backward()
                    optimiser.step()
        self._network.eval()

    @_one_thread()
    @torch.inference_mode()
    def probabilities(self, bags: Sequence[Bag]) -> NDArray[np.float32]:
        """(bags, labels)."""
        return self._network([self._tensor(bag) for bag in bags]).softmax(1).numpy()

    def _tensor(self, bag: Bag) -> Tensor:
        return torch.from_numpy((bag.astype(np.float32) - self._centre) / self._spread)
