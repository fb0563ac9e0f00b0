"""Sphinx settings. `nox -s site` builds the manual, with references generated from the code."""

import numpy.typing
from pygments.lexers.special import TextLexer
from sphinx.highlighting import lexers

project = html_title = "contingency"
html_theme = "furo"
html_show_copyright = False
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_click"]
exclude_patterns = ["README.ja.md"]

default_role = "code"  # Docstrings mark code as Markdown does.
myst_heading_anchors = 3
lexers["csv"] = lexers["tsv"] = TextLexer()
smartquotes = False  # It would turn the two hyphens of a flag into a dash.

autodoc_default_options = {"members": True, "show-inheritance": True}
autodoc_mock_imports = ["torch", "transformers"]
autodoc_preserve_defaults = True
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
napoleon_custom_sections = [("Settings", "params_style")]
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

# Spelled out, each of these aliases fills two lines of every argument that has it.
for alias in ("ArrayLike", "NDArray"):
    plain = {"__module__": "builtins", "__class_getitem__": lambda kind, _: kind}
    setattr(numpy.typing, alias, type(alias, (), plain))
