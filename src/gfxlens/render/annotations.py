"""Findings for a CI system: GitHub's workflow commands, and SARIF 2.1.0."""

import hashlib
from pathlib import Path
from urllib.parse import quote

import msgspec

from gfxlens.binaries.names import short_name
from gfxlens.render.document import elide, printable
from gfxlens.rules.ranking import folded
from gfxlens.rules.registry import RULES
from gfxlens.rules.rule import Finding
from gfxlens.wording import count

_MOST_ANNOTATIONS = 30  # GitHub shows ten of each level for a step


def _place(finding: Finding) -> tuple[str, int] | None:
    """The source line, relative to the working directory if it lies below it."""
    if not finding.location:
        return None
    file, _, line = finding.location.rpartition(":")
    return _relative(file), max(int(line), 1)


def _relative(file: str) -> str:
    path = Path(file)
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _sentence(finding: Finding) -> str:
    on_target = f" on {finding.target}" if finding.target else ""
    subject = f"{elide(short_name(finding.kernel), 200)}{on_target}: " if finding.kernel else ""
    return printable(f"{subject}{finding.message} {finding.advice}")


def github(findings: list[Finding]) -> str:
    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(one):02X}" if one in f"%{also}" else one for one in printable(text))

    groups, lines = folded(findings), []
    for first, *others in groups[:_MOST_ANNOTATIONS]:
        place = _place(first)
        properties = {"file": place[0], "line": str(place[1])} if place else {}
        listed = ",".join(
            f"{key}={escaped(value, ':,')}" for key, value in (properties | {"title": first.rule}).items()
        )
        message = _sentence(first) + (f" ({count(len(others), 'more instance')})" if others else "")
        lines.append(f"::{'notice' if first.severity == 'note' else first.severity} {listed}::{escaped(message)}")
    if rest := sum(map(len, groups[_MOST_ANNOTATIONS:])):
        lines.append(f"::notice title=gfxlens::{count(rest, 'more finding')}; --format json lists them.")
    return "".join(f"{line}\n" for line in lines)


def sarif(findings: list[Finding]) -> bytes:
    from importlib.metadata import version

    explanations = [RULES[name].explanation for name in sorted({finding.rule for finding in findings})]
    rules = [
        {
            "id": one.name,
            "shortDescription": {"text": one.summary},
            "fullDescription": {"text": one.what},
            "help": {"text": f"{one.why} {one.fix} Ignore it when: {one.ignore}"},
        }
        for one in explanations
    ]
    driver = {"name": "gfxlens", "version": version("gfxlens"), "rules": rules}
    run = {"tool": {"driver": driver}, "results": list(map(_result, findings))}
    log = {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]}
    return msgspec.json.format(msgspec.json.encode(log)) + b"\n"


def _result(finding: Finding) -> dict[str, object]:
    location: dict[str, object] = {}
    place = _place(finding)
    if file := place[0] if place else finding.source and _relative(finding.source.partition("#")[0]):
        uri = Path(file).as_uri() if Path(file).is_absolute() else quote(file)
        region = {"region": {"startLine": place[1]}} if place else {}
        location["physicalLocation"] = {"artifactLocation": {"uri": uri}, **region}
    if finding.kernel:
        location["logicalLocations"] = [{"fullyQualifiedName": finding.kernel, "kind": "function"}]
    identity = f"{finding.rule} {finding.symbol or finding.kernel} {finding.target}"
    return {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": {"text": _sentence(finding).replace("[", r"\[").replace("]", r"\]")},  # brackets would make a link
        "locations": [location] if location else [],
        "partialFingerprints": {"gfxlens/v1": hashlib.sha256(identity.encode()).hexdigest()[:32]},
        "properties": {"target": finding.target, "evidence": finding.evidence},
    }
