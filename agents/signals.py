"""Handling SIGINT and SIGTERM for the duration of a block."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread
from types import FrameType


@contextmanager
def handle_termination(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    """Install `handler` for both signals. Python allows that only in the main thread."""
    signal_numbers = (signal.SIGINT, signal.SIGTERM) if current_thread() is main_thread() else ()
    previous_handlers = {number: signal.signal(number, handler) for number in signal_numbers}
    try:
        yield
    finally:
        for number, previous_handler in previous_handlers.items():
            signal.signal(number, previous_handler)
