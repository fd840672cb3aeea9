"""Builds the site from the Markdown pages: `sphinx-build -W docs build/site`.

The pages hold no directives, so that they read as well on a forge. The navigation comes from the
lists in index.md, and the API reference from the docstrings.
"""

import inspect
import re
import sys
from pathlib import Path

from docutils import nodes
from math_core import LatexError, LatexToMathML
from pygments.lexers import TextLexer
from sphinx.util.logging import getLogger

from mbproof import __version__

sys.path.insert(0, str(Path(__file__).parent))
from public_names import MODULES, NAMES, members_with_examples, results_of

project = html_title = "mbproof"
release = __version__
extensions = ["myst_parser", "numpydoc", "sphinx.ext.autodoc"]

myst_enable_extensions = ["dollarmath"]
myst_fence_as_directive = ["math"]
myst_heading_anchors = 3
smartquotes = False  # it would turn an option's -- into a dash

default_role = "py:obj"  # in a docstring, a public name in backticks becomes a link
add_module_names = False
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True
numpydoc_validation_checks = {"GL06", "GL07", "PR10"}  # unknown or misplaced sections, bad fields

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_math_renderer = "mathml"
html_show_copyright = html_copy_source = False

NAMES_FOLDER = Path(__file__).parent / "reference" / "names"
MATHML = LatexToMathML(fancy_error=False)


def api_pages():
    """Each page's title and directives. A function's page also has the results that it returns."""
    for name, value in NAMES.items():
        if not inspect.isclass(value):
            yield name, f".. autofunction:: {name}\n" + "".join(map(result_text, results_of(value)))
        elif issubclass(value, Exception):
            yield name, f".. autoexception:: {name}\n"
        else:
            yield name, f".. autoclass:: {name}\n   :members:\n   :inherited-members: str\n"
    for module in MODULES:
        yield module.__name__, f".. automodule:: {module.__name__}\n   :members:\n"


def result_text(result):
    text = f"\n.. autoclass:: {result.__module__}::{result.__name__}()\n   :no-index:\n"
    members = ", ".join(members_with_examples(result))
    return text + (f"   :members: {members}\n" if members else "")


def write_api_pages(app):
    NAMES_FOLDER.mkdir(exist_ok=True)
    for stale in NAMES_FOLDER.glob("*.rst"):
        stale.unlink()
    for title, body in api_pages():
        text = f"{title}\n{'=' * len(title)}\n\n.. currentmodule:: mbproof\n\n{body}"
        (NAMES_FOLDER / f"{title}.rst").write_text(text, encoding="utf-8")


def hidden_contents(pages, caption=None):
    options = [":hidden:", f":caption: {caption}"] if caption else [":hidden:"]
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def add_navigation(app, page, source):
    text = source[0]
    if page == "index":
        for caption, section in re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", text, re.MULTILINE):
            links = re.findall(r"^\| \[(.+?)\]\((.+?)\)", section, re.MULTILINE)
            text += hidden_contents((f"{label} <{path}>" for label, path in links), caption)
    if page == "reference/api":
        titles = sorted((path.stem for path in NAMES_FOLDER.glob("*.rst")), key=str.lower)
        for title in titles:
            text = text.replace(f"`{title}`", f"[`{title}`](names/{title}.rst)")
        text += hidden_contents(f"names/{title}" for title in titles)
    # A code block's title names the file that it is saved as.
    source[0] = re.sub(
        r'^```(\w+) +title="(\S+)"$', r"```{code-block} \1\n:caption: \2\n", text, flags=re.M
    )


def write_mathml(translator, node):
    """Browsers show MathML themselves, so the site needs no script, font or network."""
    is_block = isinstance(node, nodes.math_block)
    latex = node.astext()
    try:
        markup = MATHML.convert_with_local_state(latex, displaystyle=is_block)
        translator.body.append(f'<div class="formula">{markup}</div>' if is_block else markup)
    except LatexError as error:
        getLogger(__name__).warning("%s in %s", error, latex, location=node)
    raise nodes.SkipNode


def skip_display_hook(app, what, name, value, skip, options):
    return name == "describe" or None


def setup(app):
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.add_lexer("csv", TextLexer)
    app.connect("builder-inited", write_api_pages)
    app.connect("source-read", add_navigation)
    app.connect("autodoc-skip-member", skip_display_hook)
