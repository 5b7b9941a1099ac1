"""How long work reports its progress, and how it is cancelled."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with a stage in the user's words, the steps done, and their total (0 if unknown).

The callback cancels the work by raising `Cancelled`, which the core lets pass.
"""


class Cancelled(Exception):
    """The user stopped the work."""


def silent(stage: str, done: int, total: int) -> None:
    """Report nowhere."""
