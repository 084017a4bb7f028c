"""A progress line on the terminal, for work that takes a while."""

import sys
import time
from typing import Any

QUIET_SECONDS = 1.0


class ProgressLine:
    """Stays blank for short work, and wherever standard error is not a terminal."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._started = time.monotonic()
        self._bar: Any = None

    def show(self, fraction: float | None) -> None:
        """Redraw. None means that the share done is unknown."""
        elapsed = time.monotonic() - self._started
        if elapsed < QUIET_SECONDS or not (sys.stderr and sys.stderr.isatty()):
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=1.0, leave=False, bar_format="{desc}", desc=self._label)
        meter = "" if fraction is None else " {percentage:3.0f}% |{bar:30}|"
        self._bar.bar_format = f"{{desc}}{meter} {elapsed:.0f} s"
        self._bar.n = min(fraction or 0.0, 1.0)
        self._bar.refresh()

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
