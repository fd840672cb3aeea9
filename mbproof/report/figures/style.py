"""The look that all figures share, and saving them with the same bytes each time."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Its first import announces a font cache, and a read-only home, on standard error. So no other
# module imports it.
logging.getLogger("matplotlib").setLevel(logging.ERROR)

from matplotlib import rcsetup, style  # noqa: E402
from matplotlib.axes import Axes as Axes  # noqa: E402
from matplotlib.figure import Figure  # noqa: E402
from matplotlib.ticker import EngFormatter as EngFormatter  # noqa: E402
from matplotlib.ticker import FuncFormatter as FuncFormatter  # noqa: E402
from matplotlib.ticker import LogLocator as LogLocator  # noqa: E402
from matplotlib.ticker import MaxNLocator as MaxNLocator  # noqa: E402

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_STYLE = {
    "font.family": "STIXGeneral",
    "font.size": 10,
    "mathtext.fontset": "stix",
    "axes.prop_cycle": rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "lines.linewidth": 1.3,
    "pdf.fonttype": 42,
}


@contextmanager
def drawing(width: float = 6.3, height: float = 3.0) -> Iterator[Figure]:
    """A figure, in inches; draw and `save` it inside the block, where our style holds."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure(figsize=(width, height), layout="constrained")


def save(figure: Figure, kind: str = "pdf") -> bytes:
    """The figure as "pdf" or "png"."""
    buffer = io.BytesIO()
    undated: dict[str, Any] = {"CreationDate": None} if kind == "pdf" else {}
    figure.savefig(buffer, format=kind, dpi=150, metadata=undated)
    return buffer.getvalue()


def plain(text: str) -> str:
    """Users' text as a label: not read as mathematics, and not hidden for a leading "_"."""
    shown = text if len(text) <= 24 else text[:23] + "…"
    return (" " if shown.startswith("_") else "") + shown.replace("$", r"\$")
