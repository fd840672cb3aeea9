"""A file that one writer at a time adds whole lines to."""

import os
import stat
import threading
import warnings
import weakref
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, NamedTuple

from mbproof.errors import InputError


class Position(NamedTuple):
    """Where a file's whole lines end, and the unfinished line that may follow them."""

    device: int
    inode: int
    size: int
    torn: bytes = b""


class _LockedFile:
    """An open file that no other process may lock. The writers of one process share it."""

    def __init__(self, path: str) -> None:
        self.mutex = threading.RLock()
        self.file = FileIO(path, "a+")
        # A lock on the file itself covers all of its names. But on Windows it would bar readers.
        self.lock = FileIO(f"{path}.lock", "a") if os.name == "nt" else self.file
        self.close = weakref.finalize(self, _release, self.lock, self.file)
        self._held = False

    def acquire(self) -> None:
        import filelock

        try:
            self._held = self._held or filelock.lock_descriptor(self.lock.fileno(), blocking=False)
        except OSError as error:  # some cluster file systems have no locks
            self._held = True
            warnings.warn(f"cannot lock {self.file.name}: {error.strerror}", stacklevel=2)
        if not self._held:
            self.abandon()
            raise InputError(
                f"another process is writing to {self.file.name}, which takes one writer at a "
                "time; wait until that run ends, or calls close()"
            )

    def abandon(self) -> None:
        """Close without unlocking, since the lock is another process's."""
        self.lock.close()
        self.file.close()


def _release(lock: FileIO, file: FileIO) -> None:
    """Closing alone would leave the lock with a child that is just being forked."""
    import filelock

    if not lock.closed:
        with file, lock, suppress(OSError):
            filelock.unlock_descriptor(lock.fileno())


_locked: "weakref.WeakValueDictionary[tuple[int, int], _LockedFile]" = weakref.WeakValueDictionary()
_locking = threading.RLock()


def _leave_locks_to_parent() -> None:
    """A forked child must neither write beside its parent nor keep its locks alive."""
    global _locking
    _locking = threading.RLock()
    for locked in list(_locked.values()):
        locked.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_leave_locks_to_parent)


class Appender:
    """Adds lines to a file, so long as the file is just as this object last knew it.

    The file is locked when first needed. `position` is where a reader left off; without one the
    file must be new or empty. Nothing but an unfinished last line is ever removed.
    """

    def __init__(self, path: str | Path, position: Position | None = None) -> None:
        self.path = os.path.realpath(path)
        self._locked: _LockedFile | None = None
        self._ends_cleanly = position is None
        if position is None:
            position = self._create()
        self._device, self._inode, self._size, self._torn = position
        self._start = self._size  # of the line last begun, which `_torn` holds from then on

    def _create(self) -> Position:
        try:
            with suppress(FileExistsError), open(self.path, "xb"):
                pass
            found = os.stat(self.path)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error.strerror}") from error
        if not stat.S_ISREG(found.st_mode):
            raise InputError(f"cannot write {self.path}: it is not an ordinary file")
        if found.st_size:
            raise InputError(
                f"{self.path} is not empty; go on with resume(path), or use a new file"
            )
        return Position(found.st_dev, found.st_ino, 0)

    def claim(self) -> _LockedFile:
        """Lock the file; InputError if another process has, or if the file has changed."""
        locked = self._locked
        if locked is None or locked.file.closed:
            with _locking:
                self._require_same_file()
                locked = _locked.get((self._device, self._inode))
                if locked is None or locked.file.closed:
                    try:
                        locked = _locked[self._device, self._inode] = _LockedFile(self.path)
                    except OSError as error:
                        raise InputError(f"cannot write {self.path}: {error.strerror}") from error
                locked.acquire()
                self._locked = locked
            self._require_unchanged(locked)
        return locked

    def append(self, line: bytes) -> None:
        """Write the line. After an interrupt, `was_written` tells whether it was written."""
        locked = self.claim()
        with locked.mutex:
            if self._require_same_file() != self._size or not self._ends_cleanly:
                self._repair(locked)
            file = locked.file.fileno()
            self._start = self._size
            self._torn = rest = line
            try:
                while rest:
                    rest = rest[os.write(file, rest) :]
            except OSError:  # a full disk, say: leave no part of the line behind
                os.ftruncate(file, self._size)
                raise
            self._size += len(line)

    def was_written(self, line: bytes) -> bool:
        """Whether this line, given to an `append` that was cut short, is in the file."""
        self._ends_cleanly = False
        if self._torn != line or self._locked is None or self._locked.file.closed:
            return False
        with self._locked.mutex:
            self._locked.file.seek(self._start)
            found = self._locked.file.read(len(line))
        if found.rstrip() != line.rstrip():
            return False
        self._size = self._start + len(found)
        return True

    def close(self) -> None:
        """Give up the lock. The next `append` takes it again."""
        locked, self._locked = self._locked, None
        if locked is not None and not locked.file.closed:
            with locked.mutex:
                # Otherwise another writer of this process has taken over, and needs the lock.
                if os.fstat(locked.file.fileno()).st_size == self._size:
                    locked.close()

    def _require_same_file(self) -> int:
        """The size of the file, if the path still names it."""
        try:
            found = os.stat(self.path)
        except OSError:
            raise self._changed("was moved or deleted") from None
        if found.st_ino != self._inode or found.st_dev != self._device:
            raise self._changed("was replaced by another file")
        return found.st_size

    def _require_unchanged(self, locked: _LockedFile) -> None:
        with locked.mutex:
            size = self._require_same_file()
            locked.file.seek(self._size)
            extra = locked.file.read(len(self._torn) + 1)
        if size < self._size or not self._torn.startswith(extra) or b"\n" in extra[1:]:
            self._locked = None
            raise self._changed("was edited, or continued by another run")

    def _repair(self, locked: _LockedFile) -> None:
        """Drop an unfinished last line, and end the last whole one."""
        self._require_unchanged(locked)
        locked.file.truncate(self._size)
        if self._size:
            locked.file.seek(self._size - 1)
            if locked.file.read(1) != b"\n":
                self._torn = b"\n"
                self._size += locked.file.write(b"\n")
        self._ends_cleanly = True

    def _changed(self, how: str) -> InputError:
        return InputError(
            f"{self.path} {how}, so nothing more is added to it here; go on from the file with "
            "resume(path), or from this run with run.save_trace(new_path)"
        )

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_locked": None}
