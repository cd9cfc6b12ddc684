"""What a newer surface breaks of an older one."""

import re

_REFERENCE = re.compile(r"@([\w.]+)")


def breaks(old, new):
    """A sentence for each break in one part of the surface. Records are matched by where they occur, not by name."""
    compared = set()

    def compare(before, now, path):
        if type(before) is not type(now):
            yield f"{path} was {before}, and is {now}"
        elif isinstance(before, dict):
            for key, value in before.items():
                if key in now:
                    yield from compare(value, now[key], f"{path}/{key}")
                else:
                    yield f"{path}/{key} is gone"
        elif isinstance(before, list):
            yield from _list_breaks(before, now, path)
        elif _REFERENCE.sub("@", str(before)) != _REFERENCE.sub("@", str(now)):
            yield f"{path} was {before}, and is {now}"
        else:
            for pair in zip(_REFERENCE.findall(str(before)), _REFERENCE.findall(str(now)), strict=True):
                if pair not in compared:
                    compared.add(pair)
                    yield from compare(old["records"][pair[0]], new["records"][pair[1]], path)

    return list(compare({key: value for key, value in old.items() if key != "records"}, new, ""))


def _list_breaks(before, now, path):
    if path.endswith("/positional"):
        return [] if now[: len(before)] == before else [f"{path} was {before}, and is {now}"]
    if path.endswith("/required"):
        return [f"{path} has gained {name}" for name in now if name not in before]
    return [f"{path} has lost {name}" for name in before if name not in now]
