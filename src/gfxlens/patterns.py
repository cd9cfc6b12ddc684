"""Regular expressions that are compiled on first use. Each takes a third of a millisecond, and a run needs few."""

import re
from typing import Any, AnyStr, cast


class _Pending:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        value = self.__dict__[name] = getattr(re.compile(*self.__dict__["_source"]), name)
        return value


def on_demand(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    return cast("re.Pattern[AnyStr]", _Pending(pattern, flags))
