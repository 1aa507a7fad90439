"""Lets one step of an export work while the step before it waits for the database."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def overlapped(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with each item worked on while the next is made. `work` has another thread, so it must run no query."""
    with ThreadPoolExecutor(1) as worker:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(worker.submit(work, item))
            if len(waiting) > 1:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
