"""The API and command references are generated, so the code must explain all that they show."""

import dataclasses
import functools
import importlib
import inspect
import re

import click
import pytest

PACKAGES = ["matching", "llm", "hil", "vcd"]
MODULES = [*PACKAGES, "llm.paradigms", "llm.subjects"]


def is_ours(thing):
    return getattr(thing, "__module__", "").startswith("contingency_")


def explains(docstring, name):
    """Whether an entry of a section such as Args describes the name."""
    return re.search(rf"^\s+(\w+, )*\**{name}(, \w+)*( \(.*\))?:\s+\S", docstring, re.M | re.S)


def gaps_of_function(function, docstring):
    if not docstring:
        yield "has no docstring"
        return
    signature = inspect.signature(function)
    for name, parameter in signature.parameters.items():
        if name in ("self", "cls") or name.startswith("_"):
            continue
        if not explains(docstring, name):
            yield f"does not explain {name}"
        if parameter.kind is parameter.VAR_KEYWORD and str(parameter.annotation) == "Any":
            yield f"hides its arguments in **{name}"
    # The one sentence of a method without arguments is its result.
    takes_arguments = set(signature.parameters) - {"self", "cls"}
    gives_result = str(signature.return_annotation) != "None" and not inspect.isclass(function)
    if takes_arguments and gives_result and not re.search("^(Returns|Yields):", docstring, re.M):
        yield "does not say what it returns"


def gaps_of_class(kind):
    owners = [owner for owner in kind.__mro__ if is_ours(owner)]
    docstring = "\n".join(inspect.cleandoc(vars(owner)["__doc__"] or "") for owner in owners)
    if not vars(kind)["__doc__"] or kind.__doc__.startswith(f"{kind.__name__}("):
        yield "has no docstring"
    elif dataclasses.is_dataclass(kind) or any("__init__" in vars(owner) for owner in owners):
        yield from gaps_of_function(kind, docstring)
    for name in sorted({name for owner in owners for name in vars(owner) if name[0] != "_"}):
        member = getattr(kind, name)
        if isinstance(member, property | functools.cached_property):
            if not inspect.getdoc(member) and not explains(docstring, name):
                yield f".{name} has no docstring"
        elif inspect.isroutine(member) and is_ours(member):
            yield from (
                f".{name} {gap}" for gap in gaps_of_function(member, inspect.getdoc(member))
            )


def gaps_of(thing):
    if inspect.isclass(thing):
        yield from gaps_of_class(thing)
    elif inspect.isfunction(thing):
        yield from gaps_of_function(thing, inspect.getdoc(thing))


def gaps_of_command(command):
    if not command.help:
        yield f"{command.name} has no help"
    for option in command.params:
        if isinstance(option, click.Option) and not option.help and not option.hidden:
            yield f"{command.name} {option.opts[0]} has no help"
    for subcommand in getattr(command, "commands", {}).values():
        yield from gaps_of_command(subcommand)


def test_the_check_finds_what_a_docstring_leaves_out():
    def scale(rate: float, rate_factor: float, **options: "Any") -> float:  # noqa: F821
        """Scale a rate.

        Args:
            rate_factor: What to multiply the rate by.
            **options: The rest.
        """

    assert list(gaps_of(scale)) == [
        "does not explain rate",
        "hides its arguments in **options",
        "does not say what it returns",
    ]


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_explains_its_arguments_and_result(name):
    module = importlib.import_module(f"contingency_{name}")
    gaps = []
    for public in module.__all__:
        try:
            gaps += [f"{public} {gap}" for gap in gaps_of(getattr(module, public))]
        except ImportError as error:
            if "torch" not in str(error):  # The local session has torch, and checks those.
                raise
    assert gaps == []


@pytest.mark.parametrize("name", PACKAGES)
def test_every_command_and_option_has_help(name):
    gaps = list(gaps_of_command(importlib.import_module(f"contingency_{name}.cli").main))
    assert gaps == []
