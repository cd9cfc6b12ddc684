"""The command line: its arguments, exit statuses and CSV columns, and the names that it prints and accepts."""

import inspect
import re
import tempfile
from pathlib import Path

import click
from support import EXAMPLES
from support.command_line import run_cli
from support.rule_cases import rule_cases

import gfxlens
from gfxlens.cli import main

GEMM, SAXPY = EXAMPLES / "built/gemm.o", EXAMPLES / "built/saxpy.o"

# Variables that nothing needs any more. tests/isa/test_live.py checks that they may still be set.
WITHOUT_EFFECT = ("GFXLENS_OBJDUMP",)


def describe_arguments():
    (group,) = [value for value in vars(main).values() if isinstance(value, click.Group)]
    context = click.Context(group, **group.context_settings)
    surface = {"gfxlens": _command(group, context)}
    return surface | {
        name: _command(group.get_command(context, name), context) for name in group.list_commands(context)
    }


def _command(command, context):
    """Each alias of a flag has its own entry. An argument goes by its position, since users never type its name."""
    entry = {"required": []}
    for position, parameter in enumerate(command.get_params(context)):
        info, is_flag = parameter.to_info_dict(), isinstance(parameter, click.Option)
        takes = {"takes": 0 if info.get("is_flag") else parameter.nargs, "default": repr(info["default"])}
        takes |= {key: value for key, value in info["type"].items() if key in ("choices", "min", "max")}
        if parameter.multiple:
            takes["repeatable"] = True
        if not is_flag:
            position = sum(isinstance(earlier, click.Argument) for earlier in command.params[:position])
        names = parameter.opts + parameter.secondary_opts if is_flag else [f"argument {position + 1}"]
        for name in names:
            entry[name] = {key: value for key, value in takes.items() if value is not None}
        if parameter.required:
            entry["required"].append(names[0])
    return entry


def describe_exit_statuses():
    launch = ("launch", GEMM, "-k", "gemm_bounded", "-d", "MI300X", "--grid", 1, "--block")
    situations = {
        "analyze finds warnings": ("analyze", GEMM),
        "check passes": ("check", SAXPY),
        "check fails": ("check", GEMM),
        "diff finds a regression": ("diff", SAXPY, GEMM),
        "ci finds a regression": ("ci", SAXPY, GEMM),
        "ci finds none": ("ci", GEMM, GEMM),
        "launch says yes": (*launch, 256),
        "launch says no": (*launch, 1024),
        "a missing file": ("analyze", EXAMPLES / "absent.o"),
        "an unknown kernel": ("show", GEMM, "-k", "absent"),
        "an unknown flag": ("kernels", GEMM, "--absent"),
    }
    return {situation: run_cli(*words).code for situation, words in situations.items()}


def describe_csv():
    """Scripts may count columns, so new ones go at the end."""
    groupings = [[], *(["--group-by", keys] for keys in ("target", "family", "target,family"))]
    return {
        " ".join(["kernels", *flags]): {
            "positional": run_cli("kernels", GEMM, "-f", "csv", *flags).out.splitlines()[0].split(",")
        }
        for flags in groupings
    }


def describe_names():
    explained = run_cli("explain", "-f", "json").json
    source = "\n".join(path.read_text() for path in Path(gfxlens.__file__).parent.rglob("*.py"))
    mentioned = sorted(set(re.findall(r"\bgfx\d[\da-f]*(?:-\d)?(?:-generic)?\b", source)))
    hip_errors = sorted(set(re.findall(r'"(hipError\w+)": \d', source)))
    return {
        "rules": sorted(rule["name"] for rule in explained["rules"]),
        "metrics": {metric["name"]: metric["unit"] for metric in explained["metrics"]},
        "cards": [card["name"] for card in run_cli("devices", "-f", "json").json["devices"]],
        "targets": [target for target in mentioned if run_cli("occupancy", target, "-f", "json").code == 0],
        "hip errors": {name: gfxlens.hip.HipError(name, "").code for name in hip_errors},
        "environment": sorted({*re.findall(r"""(?:environ\.get\(|getenv\()["'](\w+)""", source), *WITHOUT_EFFECT}),
    }


def describe_evidence(llvm, compile_hip, shared):
    """The keys of each rule's evidence, in the cases of tests/rules that make it fire."""
    fixtures = {"cli": run_cli, "llvm": llvm, "compile_hip": compile_hip, "shared": shared, "faulty": True}
    keys = {}
    for rule, run_case in rule_cases():
        with tempfile.TemporaryDirectory() as folder:
            fixtures["tmp_path"] = Path(folder)
            result = run_case(**{name: fixtures[name] for name in inspect.signature(run_case).parameters})
        for finding in result.json["findings"]:
            if finding["rule"] == rule:
                keys.setdefault(rule, set()).update(finding["evidence"])
    return {rule: sorted(keys[rule]) for rule in sorted(keys)}
