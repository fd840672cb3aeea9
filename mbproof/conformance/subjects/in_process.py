"""What a run needs of a subject, and a Python callable in this process."""

import json
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from mbproof.conformance.subjects.replies import Reply, reply_from, request_for
from mbproof.conformance.subjects.serve import Server
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.errors import InputError
from mbproof.report.numbers import number_text


class Subject(Protocol):
    def conventions(self) -> object: ...

    def ask(self, case: VectorCase, first_arm: int, timeout: float) -> Reply: ...

    def close(self) -> None: ...


class _Hang(BaseException):
    """Not an Exception, so that the subject's own handlers let it through."""


class InProcess:
    """A callable `make(P, f)`, called directly. A hang in Python code is cut short on POSIX."""

    def __init__(self, make: Callable[..., Any]) -> None:
        try:
            self._server = Server(make)
        except TypeError as error:
            raise InputError(str(error)) from None

    def conventions(self) -> object:
        return self._server.conventions

    def ask(self, case: VectorCase, first_arm: int, timeout: float) -> Reply:
        request = request_for(case, first_arm)
        own_copy = request | {"args": json.loads(json.dumps(request["args"]))}
        try:
            with _alarm(timeout):
                return reply_from(self._server.reply(own_copy))
        except _Hang:
            return Reply("hang", f"no reply in {number_text(timeout)} s")

    def close(self) -> None:
        """There is no process to end."""


@contextmanager
def _alarm(seconds: float) -> Iterator[None]:
    if not hasattr(signal, "setitimer") or threading.current_thread() != threading.main_thread():
        yield
        return

    def ring(*_: object) -> None:
        raise _Hang

    handler = signal.signal(signal.SIGALRM, ring)
    earlier = signal.setitimer(signal.ITIMER_REAL, seconds, 0.1)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *earlier)
