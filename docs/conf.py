"""Sphinx settings. `nox -s site` builds the manual, with references generated from the code."""

import importlib

import numpy.typing
from pygments.lexers.special import TextLexer
from sphinx.ext.autodoc import mock
from sphinx.highlighting import lexers
from sphinx.util import logging

import contingency_llm.subjects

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

# The site is built without torch. autodoc's own stand-ins miss names that load on first use.
with mock(["torch", "transformers"]):
    for name in contingency_llm.subjects.__all__:
        getattr(contingency_llm.subjects, name)

PUBLIC_MODULES = ["matching", "llm", "llm.paradigms", "llm.subjects", "hil", "vcd"]


def check_public_names(app, env):
    """autodoc passes over a name that it cannot import or that has no docstring, in silence."""
    shown = {(name.split(".")[0], name.split(".")[-1]) for name in env.domains["py"].objects}
    for short_name in PUBLIC_MODULES:
        module = importlib.import_module(f"contingency_{short_name}")
        for name in module.__all__:
            if (module.__name__.split(".")[0], name) not in shown:
                logging.getLogger(__name__).warning(f"the reference lacks {short_name}.{name}")


def setup(app):
    app.connect("env-check-consistency", check_public_names)
