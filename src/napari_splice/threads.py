"""How many threads to use, and work spread over them."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from napari_splice.progress import Progress

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def thread_count() -> int:
    """All cores, unless the user or a scheduler has set `OMP_NUM_THREADS`."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, int(limit)) if limit.isdecimal() else os.cpu_count() or 1


THREADS = min(8, thread_count())
"""For work on tiles, each of which holds memory while it is worked on."""
POOL = ThreadPoolExecutor(THREADS, thread_name_prefix="tiles")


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


def in_order(
    work: Callable[[_Item], _Result], items: Sequence[_Item], stage: str, progress: Progress
) -> Generator[_Result, None, None]:
    """Each item's result, with only a few in memory.

    This is for long work, so it has threads of its own and never holds up the viewer's.
    """
    pool = ThreadPoolExecutor(THREADS, thread_name_prefix=stage)
    ahead: deque[Future[_Result]] = deque()
    try:
        for done in range(len(items)):
            progress(stage, done, len(items))
            waiting = items[done + len(ahead) : done + 16 * THREADS]
            ahead.extend(pool.submit(work, item) for item in waiting)
            yield ahead.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
