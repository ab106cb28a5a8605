"""The manual lists the whole public surface, and nothing else."""

import argparse
import collections
import inspect
import pkgutil
import re

import mechfuse as mf
from mechfuse import _arguments, _builder, _cli, _optimize, _term, _trace
from support import ROOT

NOT_EXPORTED = [
    _arguments.Argument,
    _builder.Container,
    _optimize.Cost,
    _term.Term,
    _trace.TraceRow,
]
MODULES = ["arbor", "neuron"]
MADE_BY_USERS = {mf.Builder, mf.Limits, mf.Pass, mf.Population, mf.Schedule, mf.Site, mf.Verdict}


def tables(text):
    """Each is a list of rows, the header first, and each row a list of cells."""
    for table in re.findall(r"(?:^\|.*\n)+", text, re.MULTILINE):
        header, _, *rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in table.splitlines())
        yield [header, *rows]


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


def spelled(name, value):
    if not callable(value):
        return name
    parameters = inspect.signature(value).parameters.values()
    bare = [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
    return name + str(inspect.Signature(bare)).replace("'", '"')


def members(name, kind):
    fields = getattr(kind, "__dataclass_fields__", ())
    for member in {*vars(kind), *fields}:
        if not member.startswith("_"):
            yield spelled(f"{name}.{member}", getattr(kind, member, None))


def exported():
    values = {name: getattr(mf, name) for name in mf.__all__ if name not in MODULES}
    for prefix in MODULES:
        module = getattr(mf, prefix)
        values |= {f"{prefix}.{name}": getattr(module, name) for name in module.__all__}
    return values


def python_surface():
    for name, value in exported().items():
        if inspect.isclass(value):
            yield spelled(name, value) if value in MADE_BY_USERS else name
            yield from members(name, value)
        else:
            yield spelled(name, value)
    for kind in NOT_EXPORTED:
        yield from members(kind.__name__, kind)


def unordered(signature):
    """The order of keyword-only parameters is no part of the surface."""
    start, star, keywords = signature.partition("*, ")
    return start + star + ", ".join(sorted(keywords.removesuffix(")").split(", ")))


def test_the_python_reference_is_exact():
    listed = collections.defaultdict(list)
    for header, *rows in tables((ROOT / "docs/python.md").read_text()):
        listed[header[0].strip()] += [code for row in rows for code in code_in(row[0])]
    documented = [
        entry.replace("...", ", ".join(listed[f"Option of `{entry.partition('(')[0]}`"]))
        for entry in listed["Name"]
    ]
    assert sorted(map(unordered, documented)) == sorted(map(unordered, python_surface()))


def test_all_else_is_private():
    modules = [one.name for one in pkgutil.iter_modules(mf.__path__)]
    assert [name for name in modules if not name.startswith("_")] == MODULES
    assert {name for name in vars(mf) if not name.startswith("_")} == set(mf.__all__)


def test_every_export_has_a_docstring():
    for name, value in exported().items():
        assert not (value.__doc__ or name + "(").startswith(name + "("), name


def options_of(parser):
    """Each flag, with its choices or else whether it takes a value."""
    return {
        flag: set(action.choices) if action.choices else action.nargs != 0
        for action in parser._actions
        if not isinstance(action, argparse._HelpAction)
        for flag in action.option_strings
    }


def options_in(cell):
    words = (code.partition(" ") for code in code_in(cell))
    return {
        flag: set(value.split("\\|")) if "\\|" in value else bool(value) for flag, _, value in words
    }


def test_the_command_line_reference_is_exact():
    start, *sections = (ROOT / "docs/command-line.md").read_text().split("\n## ")
    documented = collections.defaultdict(dict)
    for options, commands, _ in next(tables(start))[1:]:
        for name in code_in(commands):
            documented[name] |= options_in(options)
    for section in filter(lambda text: text[0].islower(), sections):
        for options, _ in next(tables(section))[1:]:
            documented[section.split()[0]] |= options_in(options)
    whole, commands = _cli.make_parsers()
    parsers = {"mechfuse": whole, **commands}
    assert documented == {name: options_of(parser) for name, parser in parsers.items()}
