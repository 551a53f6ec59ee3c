"""Parallel work on threads. NumPy, SciPy and PyTorch release the interpreter lock in their kernels."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker_state = threading.local()


@contextmanager
def use_single_thread() -> Iterator[int]:
    """Run each PyTorch operation on one thread, and yield the number of threads that it had."""
    thread_count = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield thread_count
    finally:
        torch.set_num_threads(thread_count)


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    report: Callable[[int], None] = lambda count: None,
) -> list[Result]:
    """Return `function` of each of `items`, which is faster than dividing each operation among the threads.

    `report` receives the number of results on the calling thread. Raising from it cancels the pending items.
    """
    if getattr(_worker_state, "is_worker", False):
        return list(map(function, items))
    results: list[Result] = []
    with use_single_thread() as thread_count:
        pool = ThreadPoolExecutor(
            thread_count, initializer=setattr, initargs=(_worker_state, "is_worker", True)
        )
        try:
            for result in pool.map(function, items):
                report(len(results))
                results.append(result)
        finally:
            pool.shutdown(cancel_futures=True)
    return results


def map_in_stages(stages: Sequence[Callable[[Item], Item]], items: Iterable[Item]) -> Iterator[Item]:
    """Yield each of `items` after all `stages`. Each stage has a thread, and receives the items in order."""
    pools = [ThreadPoolExecutor(1) for _ in stages]
    pending: deque[Future[Item]] = deque()
    try:
        for item in items:
            future = pools[0].submit(stages[0], item)
            for pool, stage in zip(pools[1:], stages[1:], strict=True):
                future = pool.submit(_apply_to_result, stage, future)
            pending.append(future)
            while pending and (len(pending) > len(stages) + 1 or pending[0].done()):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for pool in pools:
            pool.shutdown(cancel_futures=True)


def _apply_to_result(function: Callable[[Item], Item], future: Future[Item]) -> Item:
    return function(future.result())
