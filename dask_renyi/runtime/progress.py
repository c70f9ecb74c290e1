"""Progress on stderr: a bar on a terminal, plain lines in a log, nothing for quick work."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")
_QUIET_SECONDS = 3
_SECONDS_BETWEEN_LINES = 20


class Progress:
    def __init__(self, shown: bool) -> None:
        self._shown, self._began = shown, time.monotonic()
        self._last = ("", 0.0)
        self._console = Console(stderr=True)

    def follow(self, label: str, finished: Iterable[T], total: int) -> Iterator[T]:
        if not self._shown:
            yield from finished
        elif self._console.is_terminal or self._console.is_jupyter:
            yield from track(finished, label, total, console=self._console, transient=True)
        else:
            for done, item in enumerate(finished, 1):
                self._log(label, done, total)
                yield item

    def _log(self, label: str, done: int, total: int) -> None:
        seconds = time.monotonic() - self._began
        last_label, last_seconds = self._last
        pause = _SECONDS_BETWEEN_LINES if label == last_label else _QUIET_SECONDS
        if seconds - last_seconds > pause:
            print(f"[{seconds:6.0f} s] {label}: {done}/{total}", file=sys.stderr)
            self._last = (label, seconds)
