"""Let the main thread sleep while one of DuckDB's threads runs a function for it.

DuckDB's client otherwise spins, which takes a whole core from the function. All that it does in its
loop is run signal handlers, so a handler is where it can be made to wait.
"""

import _thread
import signal
import sys
import threading
from collections.abc import Callable
from types import FrameType

# Ignored by default, and hardly ever used. Windows lacks it, and there the client goes on spinning.
_SIGNAL = getattr(signal, "SIGURG", None)

Place = tuple[int, int]
_requests: list[tuple[Place, Callable[[], object]]] = []


def calling_place(depth: int) -> Place | None:
    """On the main thread: the instruction, `depth` frames up, that has called DuckDB."""
    if _SIGNAL is None or threading.current_thread() is not threading.main_thread():
        return None
    if signal.getsignal(_SIGNAL) == signal.SIG_DFL:
        signal.signal(_SIGNAL, _park)
    frame = sys._getframe(depth).f_back
    return frame and (id(frame), frame.f_lasti)


def park_main_thread(place: Place | None, wait: Callable[[], object]) -> None:
    """Have the main thread call `wait`, provided that it is still at `place`."""
    is_elsewhere = threading.current_thread() is not threading.main_thread()
    if place and is_elsewhere and _SIGNAL and signal.getsignal(_SIGNAL) is _park:
        _requests.append((place, wait))
        _thread.interrupt_main(_SIGNAL)


def _park(_: int, frame: FrameType | None) -> None:
    while _requests:
        place, wait = _requests.pop()
        if frame is not None and place == (id(frame), frame.f_lasti):
            wait()
