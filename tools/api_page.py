"""The entries of the API reference, grouped by where they are defined.

They are the exported names, the names that the chapters' visible code takes from the package, and
the classes that any of those return.
"""

import ast
import inspect
import json
from collections.abc import Iterator
from importlib import import_module
from typing import Any, get_args

from tools.layout import Layout

MODULES = (
    "bandits",
    "bandits.experiment",
    "bandits.analysis",
    "bandits.datasets",
    "bandits.report",
)
FILE_FORMAT = "bandits.experiment.store"  # documented by its own docstring

# A name goes under the longest of these prefixes that its full name has.
SECTIONS = {
    "bandits.instances": "Bandits",
    "bandits.rewards": "Reward models",
    "bandits": "Simulation",
    "bandits.algorithms": "Algorithms",
    "bandits.stopping": "Stopping rules",
    "bandits.algorithms.lingape.GapStopping": "Stopping rules",
    "bandits.core.own_rule": "Your own rules and bandits",
    "bandits.algorithms.strategy": "Your own rules and bandits",
    "bandits.instances.CustomBandit": "Your own rules and bandits",
    "bandits.theory": "Theory",
    "bandits.experiment": "Real experiments",
    FILE_FORMAT: "An experiment's file",
    "bandits.analysis": "A/B tests",
    "bandits.datasets": "Data sets",
    "bandits.report": "Reporting in a notebook",
}
FOR_DRIVERS = ("prepare", "compiled_run", "direction")
_MEMBERS = (
    "\n   :members:\n   :inherited-members: tuple, object"
    f"\n   :exclude-members: {', '.join(FOR_DRIVERS)}"
)
_FOLDED = {"hide-input", "hide-cell", "remove-input", "remove-cell"}


def api_page(layout: Layout) -> str:
    """MyST text with an autodoc directive for each name."""
    sections: dict[str, list[str]] = {title: [] for title in SECTIONS.values()}
    for value, path in entries(layout).items():
        prefix = max(filter(f"{value.__module__}.{value.__name__}".startswith, SECTIONS), key=len)
        kind, options = ("class", _MEMBERS) if isinstance(value, type) else ("function", "")
        sections[SECTIONS[prefix]].append(f".. auto{kind}:: {path}{options}")
    sections[SECTIONS[FILE_FORMAT]].append(f".. automodule:: {FILE_FORMAT}")
    return "\n".join(
        f"## {title}\n\n```{{eval-rst}}\n" + "\n\n".join(directives) + "\n```\n"
        for title, directives in sections.items()
        if directives
    )


def entries(layout: Layout) -> dict[Any, str]:
    """Each function or class, with the path by which it is imported."""
    names = [(module, name) for module in MODULES for name in import_module(module).__all__]
    found: dict[Any, str] = {}
    for module, name in [*names, *_used_in_chapters(layout)]:
        if callable(value := getattr(import_module(module), name)):
            found.setdefault(value, f"{module}.{name}")
    values = list(found)
    for value in values:
        for result in _results(value):
            if result not in found:
                found[result] = f"{result.__module__}.{result.__name__}"
                values.append(result)
    return found


def _used_in_chapters(layout: Layout) -> Iterator[tuple[str, str]]:
    for chapter in layout.chapters:
        imported, visible = [], set()
        for cell in json.loads(layout.source(chapter).read_bytes())["cells"]:
            if cell["cell_type"] != "code":
                continue
            shown = _FOLDED.isdisjoint(cell["metadata"].get("tags", []))
            for node in ast.walk(ast.parse("".join(cell["source"]))):
                if isinstance(node, ast.ImportFrom) and str(node.module).startswith("bandits."):
                    imported += [(str(node.module), alias.name) for alias in node.names]
                elif shown and isinstance(node, ast.Name | ast.alias):
                    visible.add(node.id if isinstance(node, ast.Name) else node.name)
        yield from ((module, name) for module, name in imported if name in visible)


def _results(value: Any) -> Iterator[type]:
    """The package's classes that a function, or a method or property of a class, returns."""
    members = inspect.getmembers(value) if isinstance(value, type) else [("", value)]
    hints = [
        getattr(getattr(member, "fget", member), "__annotations__", {}).get("return")
        for name, member in members
        if not name.startswith("_") and name not in FOR_DRIVERS
    ]
    for hint in hints:
        hints += get_args(hint)
        if isinstance(hint, type) and hint.__module__.startswith("bandits."):
            yield hint
