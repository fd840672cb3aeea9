"""FLINT's precision, one setting for the whole process, and the one loop that raises it."""

import os
import threading
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, TypeVarTuple

from flint import ctx

from mbproof.errors import InputError

_Arguments = TypeVarTuple("_Arguments")
_Result = TypeVar("_Result")

MAX_EXTRA_BITS = 2**14
_LOCK = threading.RLock()

# A child forked while another thread held the lock would wait for it for ever.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release
    )


class working_bits:  # a class, as that is quicker to enter than a generator
    """Work at this precision, which no other thread can change meanwhile.

    The block must neither wait for another thread that uses FLINT nor `yield` to its caller.
    """

    __slots__ = ("_before", "_bits")

    def __init__(self, bits: int) -> None:
        self._bits = bits

    def __enter__(self) -> None:
        _LOCK.acquire()
        try:
            self._before, ctx.prec = ctx.prec, self._bits
        except BaseException:
            _LOCK.release()
            raise

    def __exit__(self, *_: object) -> None:
        ctx.prec = self._before
        _LOCK.release()


class TooCoarse(ArithmeticError):
    """A step could not be verified at the working precision; `missing` bits short, if known."""

    def __init__(self, missing: int = 0) -> None:
        self.missing = missing


class PrecisionLimit(InputError):
    """The greatest precision allowed was still too coarse."""


def with_enough_bits(job: Callable[[], _Result], bits: int, limit: int | None = None) -> _Result:
    """The result of `job` at the first precision, from `bits` up, that is not `TooCoarse`.

    The last attempt is at exactly `limit` bits, by default `MAX_EXTRA_BITS` more than `bits`.
    """
    limit, step = limit or bits + MAX_EXTRA_BITS, 0
    while True:
        try:
            with working_bits(bits):
                return job()
        except TooCoarse as coarse:
            # Steps are multiples of 32, so that few precisions occur and solves are shared.
            step = max(2 * step, 32 * (coarse.missing // 16 + 2) if coarse.missing else bits)
        if bits >= limit:
            raise PrecisionLimit(
                f"this needs more than the limit of {limit:,} working bits; use a smaller |θ|, "
                "arguments that are further apart, or less extreme probabilities"
            )
        bits = min(limit, bits + step)


def per_precision(
    function: Callable[[*_Arguments], _Result], size: int
) -> Callable[[*_Arguments], _Result]:
    """`function` with its latest `size` results cached by arguments and working precision."""
    cached = lru_cache(size)(lambda _bits, *arguments: function(*arguments))
    return lambda *arguments: cached(ctx.prec, *arguments)
