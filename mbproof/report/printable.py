"""The base of the results that print their whole description."""

import sys
from typing import ClassVar

from mbproof.report.described import Described


class Printable(Described):
    """`str` gives the description as plain text. For other results it gives their `repr`."""

    __slots__ = ()
    _width: ClassVar[int] = sys.maxsize  # at which sentences wrap

    def __str__(self) -> str:
        from mbproof.report.renderers.terminal import plain

        return plain(self.describe(), self._width)
