"""Using every core for array work, during which NumPy lets go of Python's lock."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# Beyond this the threads queue for that lock, and each one holds memory of its own.
_MOST_THREADS = 16


def thread_count() -> int:
    """The cores that this job was given, which may be few of the machine's."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(asked):
        return min(int(asked), _MOST_THREADS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_THREADS)


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    return list(each_in_threads(function, items))


def each_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """The results in order, as they come. Closing this drops the items that are not yet begun."""
    with serial_products(), ThreadPoolExecutor(thread_count()) as pool:
        yield from pool.map(function, items)


def serial_products() -> AbstractContextManager[object]:
    """For while other threads fill the cores, where a matrix product's own would only spin."""
    from threadpoolctl import threadpool_limits

    return threadpool_limits(1, "blas")
