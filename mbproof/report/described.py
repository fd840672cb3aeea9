"""The base of every result that describes itself."""

from collections.abc import Sequence

from mbproof.report.blocks import Block


class Described:
    """Notebooks render `describe()`, and so do the commands and the LaTeX reports."""

    __slots__ = ()

    def describe(self) -> Sequence[Block]:
        """The result as headings, sentences, formulas, tables and figures."""
        raise NotImplementedError

    def _repr_markdown_(self) -> str:
        from mbproof.report.renderers.markdown import markdown

        return markdown(self.describe())
