"""Ends a program on a signal, but never between making something and noting it for clean-up."""

import contextlib
import signal
import sys
from collections.abc import Iterator

received: list[int] = []
is_waiting = False


def heed() -> None:
    if received:
        sys.exit(128 + received[0])


def note(number: int, _frame: object) -> None:
    received.append(number)
    if is_waiting and len(received) == 1:
        heed()


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """A signal takes effect in the next `waiting()`, or else at the end, in place of any error."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, note)
    try:
        yield
    finally:
        heed()


@contextlib.contextmanager
def waiting() -> Iterator[None]:
    """For code that may take long, and that makes nothing."""
    global is_waiting
    is_waiting = True
    try:
        heed()
        yield
    finally:
        is_waiting = False
