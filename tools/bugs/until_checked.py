"""Run a chapter's code until the named claims are checked, and write down how each came out.

A chapter's `assert` statements are left out. They guard against such things as capped runs, and
would hide whether the claim itself notices the bug.

The arguments are the code's file, the file to write, and the claims' keys.
"""

import ast
import asyncio
import json
import sys
from pathlib import Path
from typing import Any
from unittest.mock import patch


def main(script: str, results: str, *keys: str) -> None:
    names: dict[str, Any] = {"__name__": "__main__"}
    with patch("bandits.report.claims.forgiving", return_value=True):
        for statement in ast.parse(Path(script).read_bytes()).body:
            module = ast.Module([statement], [])
            code = compile(module, script, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, optimize=1)
            if coroutine := eval(code, names):  # from a statement that awaits, as a notebook may
                asyncio.run(coroutine)
            checked = names["claims"].checked if "claims" in names else {}
            if all(key in checked for key in keys):
                break
    outcomes = {key: [checked[key].holds, checked[key].measured_text] for key in keys}
    Path(results).write_text(json.dumps(outcomes), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
