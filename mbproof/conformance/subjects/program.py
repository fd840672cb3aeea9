"""A subject in a process of its own, so that it may crash or hang without ending the run."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import IO, Any

from mbproof.conformance.interface import unboxed
from mbproof.conformance.subjects.replies import (
    HELLO,
    Reply,
    parse_json,
    reply_from,
    request_for,
    request_line,
)
from mbproof.conformance.vectors.cases import VectorCase
from mbproof.errors import InputError
from mbproof.report.numbers import number_text

STARTUP_SECONDS = 120.0
MAX_LINE_BYTES = 2**24
MAX_STRAY_BYTES = 2**20
# Julia and R begin with the cause of an error and Python ends with it, so both ends are shown.
ERROR_LINES_AT_EACH_END = 4


class Program:
    """A command that speaks the JSON Lines protocol. It is started again after it dies."""

    def __init__(self, command: str | Sequence[str], startup: float = STARTUP_SECONDS) -> None:
        try:
            self._command = _words(command) if isinstance(command, str) else list(command)
        except ValueError as error:
            raise InputError(f"cannot read the command: {error}") from None
        if not self._command:
            raise InputError("the command is empty")
        self._startup = startup
        self._child: _Child | None = None
        self._greeted, self._banner = False, ""
        self._declared: object = None
        self._start()

    @classmethod
    def of_python(cls, target: str, interpreter: str | None = None) -> "Program":
        """The Python subject `module:name` or `file.py:name`, looked for in this folder first."""
        if not all(target.rpartition(":")):
            raise InputError(
                "name a Python subject as module:name or file.py:name, "
                "where name(P, f) returns the object to test"
            )
        server = Path(__file__).resolve().with_name("serve.py")
        return cls([interpreter or sys.executable, str(server), target])

    def _start(self) -> "_Child":
        if self._child is None:
            self._child, self._greeted = _Child(self._command), False
            self._child.send(HELLO)
        return self._child

    def conventions(self) -> object:
        """What the subject declares. Waits for it to start."""
        child = self._start()
        if not self._greeted:
            message, self._banner = child.receive("hello", self._startup)
            if isinstance(message, Reply) or "error" in message:
                self.close()
                why = message if isinstance(message, Reply) else reply_from(message)
                hint = "; it must flush a reply to each line" if why.kind == "hang" else ""
                raise InputError(f"the subject did not start: {why.value}{hint}")
            self._greeted, self._declared = True, message.get("conventions")
        return self._declared

    def ask(self, case: VectorCase, first_arm: int, timeout: float) -> Reply:
        try:
            self.conventions()
        except InputError as error:
            return Reply("crash", str(error))
        child = self._start()
        child.send(request_for(case, first_arm))
        message, stray = child.receive(case.id, timeout)
        if isinstance(message, Reply):
            self.close()
            return message
        reply = reply_from(message, self._banner + stray)
        if reply.kind != "unsupported":
            self._banner = ""
        return reply

    def close(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child = None


class _Child:
    """One process, with a thread on each pipe so that none of them can block us."""

    def __init__(self, command: list[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except (OSError, ValueError) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"cannot run {command[0]}: {reason}") from None
        self._requests: SimpleQueue[bytes] = SimpleQueue()
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._room = threading.Semaphore(4)
        self._first_errors: list[bytes] = []
        self._last_errors: deque[bytes] = deque(maxlen=ERROR_LINES_AT_EACH_END + 1)
        self._alive = True
        self._attend(self._write, self._process.stdin)
        self._attend(self._read, self._process.stdout)
        self._error_reader = self._attend(self._read_errors, self._process.stderr)

    def _attend(self, job: Callable[[IO[bytes]], None], pipe: Any) -> threading.Thread:
        def run() -> None:
            with contextlib.suppress(OSError), pipe:
                job(pipe)

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _write(self, pipe: IO[bytes]) -> None:
        while line := self._requests.get():
            pipe.write(line)
            pipe.flush()

    def _read(self, pipe: IO[bytes]) -> None:
        while self._room.acquire() and self._alive and (line := pipe.readline(MAX_LINE_BYTES)):
            self._lines.put(line)
        self._lines.put(b"")

    def _read_errors(self, pipe: IO[bytes]) -> None:
        while line := pipe.readline(300):
            if line.strip():
                is_early = len(self._first_errors) < ERROR_LINES_AT_EACH_END
                (self._first_errors if is_early else self._last_errors).append(line.strip())

    def _errors(self) -> str:
        """What it wrote to standard error since the last request, after a colon."""
        last = list(self._last_errors)
        if len(last) > ERROR_LINES_AT_EACH_END:
            last[0] = b"..."
        text = b" | ".join(self._first_errors + last).decode(errors="replace")
        return text and f": {text}"

    def send(self, request: dict[str, Any]) -> None:
        if request is not HELLO:
            self._first_errors.clear()
            self._last_errors.clear()
        self._requests.put(request_line(request).encode())

    def receive(self, case_id: str, timeout: float) -> tuple[dict[str, Any] | Reply, str]:
        """The reply with this id, or the crash or hang that came instead; and any other output."""
        deadline, stray, stray_bytes = time.monotonic() + timeout, "", 0
        while stray_bytes <= MAX_STRAY_BYTES:
            try:
                line = self._lines.get(timeout=max(0, deadline - time.monotonic()))
            except Empty:
                wrote = f"; it wrote {stray.strip()!r}, which is no reply to this id" * bool(stray)
                return Reply(
                    "hang", f"no reply in {number_text(timeout)} s{wrote}{self._errors()}"
                ), stray
            if not line:
                return Reply("crash", self._ending()), stray
            self._room.release()
            before, message = _split(line.decode("utf-8-sig", "replace"), case_id)
            if before.strip():
                stray = (stray + before)[:200]
            if message is not None:
                return message, stray
            stray_bytes += len(line)
        return Reply("crash", f"stopped after a flood of output that began {stray!r}"), stray

    def _ending(self) -> str:
        try:
            status = self._process.wait(1)
        except subprocess.TimeoutExpired:
            return f"it closed its standard output{self._errors()}"
        self._error_reader.join(1)
        how = f"was ended by a signal ({signal.strsignal(-status)})" if status < 0 else ""
        return f"it {how or f'exited with status {status}'}{self._errors()}"

    def kill(self) -> None:
        self._alive = False
        self._requests.put(b"")
        self._room.release()
        if sys.platform != "win32":  # its own children too
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._process.wait()


def _words(command: str) -> list[str]:
    """Split as a shell does, but keep the backslashes of a Windows path."""
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    names_a_drive = re.search(r"(^|[\s\"'=])[A-Za-z]:\\", command)
    if sys.platform == "win32" or names_a_drive or not re.search(r"\\[\s\"']", command):
        lexer.escape = ""
    return list(lexer)


def _split(line: str, case_id: str) -> tuple[str, dict[str, Any] | None]:
    """The text before the reply to `case_id`, and that reply if the line has it."""
    for start in dict.fromkeys((line.find("{"), line.rfind("{"))):
        with contextlib.suppress(ValueError):
            message = parse_json(line[start:]) if start >= 0 else None
            if isinstance(message, dict) and unboxed(message.get("id")) == case_id:
                return line[:start], message
    return line, None
