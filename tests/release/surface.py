"""Prints the public surface of whichever gfxlens it imports. `make surface` saves that for a release."""

import inspect
import json
import tempfile
from pathlib import Path

from support import ROOT
from support.toolchain import HipCompiler, llvm_tool

from release import commands, json_keys, python_api

PARTS = {
    "python": python_api.describe,
    "arguments": commands.describe_arguments,
    "exit statuses": commands.describe_exit_statuses,
    "csv": commands.describe_csv,
    "names": commands.describe_names,
    "evidence": commands.describe_evidence,
    "json": json_keys.describe_commands,
    "agent tools": json_keys.describe_agent_tools,
}


def describe(part, fixture):
    """One part, as it reads back from JSON. `fixture` gives a fixture of tests/conftest.py by its name."""
    return json.loads(json.dumps(PARTS[part](*map(fixture, inspect.signature(PARTS[part]).parameters))))


def _lines(value, indent=""):
    """JSON with a line for each record, function and flag."""
    if not isinstance(value, dict) or not any(isinstance(item, dict) for item in value.values()) or "returns" in value:
        return json.dumps(value)
    entries = [f"{indent} {json.dumps(key)}: {_lines(item, indent + ' ')}" for key, item in value.items()]
    return "{\n" + ",\n".join(entries) + f"\n{indent}}}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        compiler = HipCompiler(lambda: Path(tempfile.mkdtemp(dir=folder)))
        fixtures = {"llvm": llvm_tool, "compile_hip": compiler, "shared": ROOT.parent / "shared"}
        print(_lines({part: describe(part, fixtures.get) for part in PARTS}))
