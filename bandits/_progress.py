"""Progress bars, for work that turns out to be long. ``BANDITS_PROGRESS=0`` silences them."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any
from weakref import WeakSet

# What bars are called for the time being, such as the row of a comparison.
TITLE: ContextVar[str | None] = ContextVar("title", default=None)
_COMPILING: ContextVar[bool] = ContextVar("compiling", default=False)


def progress(total: float | None, description: str, **options: Any) -> Any:
    """A tqdm bar, in a terminal or a notebook, that appears after two seconds and then goes."""
    options = {"delay": 2, "disable": None, "leave": False, **options}
    if os.environ.get("BANDITS_PROGRESS") == "0":
        options["disable"] = True
    elif "ipykernel" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel"):
        options |= {"file": _NotebookLine(), "ascii": False, "mininterval": 0.25}
    return _bar_without_a_lock()(total=total, desc=description, **options)


@cache
def _bar_without_a_lock() -> Any:
    """Ctrl-C can leave tqdm's own lock held, and every later bar would then wait for ever."""
    from tqdm import tqdm

    class NoLock(nullcontext[None]):
        acquire = release = lambda *_: True

    return type("Bar", (tqdm,), {"_lock": NoLock(), "_instances": WeakSet(), "monitor_interval": 0})


@contextmanager
def setting(variable: ContextVar[Any], value: Any) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def announce_compilation(compile_it: Callable[..., Any]) -> Callable[..., Any]:
    """Make `compile_it` say what the wait is for, in a terminal or a notebook."""

    def announced(*arguments: Any) -> Any:
        if _COMPILING.get():
            return compile_it(*arguments)
        words = "Compiling, which only a rule's first use needs"
        with setting(_COMPILING, True), progress(None, words, delay=0, bar_format="{desc} …"):
            return compile_it(*arguments)

    return announced


class _NotebookLine:
    """An output that tqdm rewrites and then empties. Its usual stderr would leave a pink strip."""

    _output: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        content = {"text/plain": text.strip()} if text.strip() else {}
        if self._output:
            self._output.update(content or {"text/html": ""}, raw=True)
        elif content:
            self._output = display(content, raw=True, display_id=True)
