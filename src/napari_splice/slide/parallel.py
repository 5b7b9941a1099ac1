"""Decoding on several cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TypeVar

_Item = TypeVar("_Item")

THREADS = min(8, os.cpu_count() or 1)
POOL = ThreadPoolExecutor(THREADS, thread_name_prefix="slide")


def for_each(work: Callable[[_Item], object], items: Iterable[_Item]) -> None:
    """Do `work` on every item, and stop at the first failure.

    The caller works too and never waits for a thread that has not started, so calls may nest.
    """
    queue = deque(items)

    def drain() -> None:
        while True:
            try:
                item = queue.popleft()
            except IndexError:
                return
            try:
                work(item)
            except BaseException:
                queue.clear()
                raise

    assistants = [POOL.submit(drain) for _ in range(min(THREADS, len(queue)) - 1)]
    try:
        drain()
    finally:
        started = [assistant for assistant in assistants if not assistant.cancel()]
        wait(started)
    for assistant in started:
        assistant.result()
