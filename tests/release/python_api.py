"""The public names, their parameters, and the records that they return.

A type is text in which `@Name` refers to an entry of `records`. None is left out, since any value may be unknown.
"""

import enum
import functools
import importlib
import inspect
import types
import typing

import gfxlens

MODULES = ("gfxlens", "gfxlens.hip", "gfxlens.tools", "gfxlens.tools.occupancy")


def describe():
    records, surface = _Records(), {}
    for module in map(importlib.import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            entry = _class(value, records) if inspect.isclass(value) else _function(value, records)
            surface[f"{module.__name__}.{name}"] = entry
    error = gfxlens.hip.HipError("hipErrorInvalidValue", "a reason")
    surface["gfxlens.hip.HipError"]["attributes"] = sorted(vars(error))
    suggest = gfxlens.tools.occupancy.suggest_vgpr_reduction
    answers = suggest(132, 0.375, 0.5) | suggest(132, 0.375, 0.01)  # one applies, and one is declined
    surface["gfxlens.tools.occupancy.suggest_vgpr_reduction"]["keys"] = sorted(answers)
    return surface | {"records": records.described}


class _Records:
    def __init__(self):
        self.described, self._names = {}, {}

    def type_text(self, hint):
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if origin in (typing.Union, types.UnionType):
            return "|".join(sorted({self.type_text(part) for part in arguments} - {"NoneType"}))
        if origin is typing.Literal:
            return type(arguments[0]).__name__
        if origin:
            return f"{origin.__name__}[{', '.join(map(self.type_text, arguments))}]"
        if not getattr(hint, "__module__", "").startswith("gfxlens"):
            return getattr(hint, "__name__", "...")
        if hint not in self._names:
            name = hint.__name__ + (str(len(self._names)) if hint.__name__ in self.described else "")
            self._names[hint], self.described[name] = name, {}
            self.described[name] = self._members(hint)
        return f"@{self._names[hint]}"

    def _members(self, record):
        if issubclass(record, enum.Enum):
            return {name: repr(member.value) for name, member in record.__members__.items()}
        fields = typing.get_type_hints(record)
        members = {name: self.type_text(hint) for name, hint in fields.items() if not name.startswith("_")}
        if issubclass(record, tuple):
            members["unpacks to"] = ", ".join(fields)
        for name, member in inspect.getmembers_static(record):
            if name.startswith("_") and name not in ("__iter__", "__len__", "__getitem__"):
                continue
            if isinstance(member, property | functools.cached_property):
                getter = member.fget if isinstance(member, property) else member.func
                members[name] = self.type_text(typing.get_type_hints(getter)["return"])
            elif isinstance(member, types.FunctionType | classmethod | staticmethod):
                members[name] = _function(getattr(record, name), self)
        return members


def _function(function, records):
    entry = parameters(function) | {"returns": records.type_text(typing.get_type_hints(function)["return"])}
    if hasattr(function, "__tool_class__"):
        entry["tool_class"] = function.__tool_class__.name
    return entry


def _class(public, records):
    entry = {"members": records.type_text(public)}
    if issubclass(public, Exception | enum.Enum):
        entry["bases"] = [base.__name__ for base in public.__mro__[1:-1] if base.__module__ != "enum"]
    if not issubclass(public, enum.Enum) and public.__init__ is not Exception.__init__:
        entry |= parameters(public)
    return entry


def parameters(function):
    entry = {"positional": [], "keywords": [], "required": [], "defaults": {}}
    for name, parameter in inspect.signature(function).parameters.items():
        if name == "self":
            continue
        if parameter.kind is parameter.VAR_POSITIONAL:
            entry["positional"].append("*")
        elif parameter.kind is parameter.VAR_KEYWORD:
            entry["keywords"].append("**")
        else:
            if parameter.kind is not parameter.KEYWORD_ONLY:
                entry["positional"].append(name)
            if parameter.kind is not parameter.POSITIONAL_ONLY:
                entry["keywords"].append(name)
            if parameter.default is parameter.empty:
                entry["required"].append(name)
            else:
                entry["defaults"][name] = repr(parameter.default)
    return entry
