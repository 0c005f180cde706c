"""The progress bar."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import LowFieldDenoiseLib as lfd


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[float, str], None]]:
    """Appears with the first report, so that an early error is the only line printed."""
    from tqdm import tqdm
    from tqdm.contrib.logging import logging_redirect_tqdm

    bars: list[Any] = []

    def show(fraction: float, text: str) -> None:
        if not bars:
            layout = "{desc} {percentage:3.0f}%|{bar:20}|{postfix}"
            bars.append(
                tqdm(
                    desc=title, total=1, bar_format=layout, postfix=text, mininterval=1, miniters=0
                )
            )
        bars[0].set_postfix_str(text, refresh=False)
        bars[0].update(fraction - bars[0].n)

    try:
        with logging_redirect_tqdm([logging.getLogger(lfd.__name__)]):
            yield show
    finally:
        for bar in bars:
            bar.close()


@contextmanager
def task_progress(title: str) -> Iterator[Callable[[int, int, object], None]]:
    """The same for the loop over a cohort, whose messages then start with their scan's name."""
    from ..batch.loop import running_task

    class Naming(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return ": ".join(filter(None, (running_task.get(), super().format(record))))

    with progress_bar(title) as show:
        logging.getLogger(lfd.__name__).handlers[-1].setFormatter(Naming())
        yield lambda done, total, outcome: show(done / total, f"{done} of {total}")
