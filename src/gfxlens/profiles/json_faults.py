"""Messages for bad JSON that quote nothing from the file. Polars is loaded only for a fault."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from gfxlens.profiles.source import ProfileFile


@contextmanager
def naming_faults(file: ProfileFile) -> Iterator[None]:
    """Turns what bad JSON causes into an InputError. msgspec's messages hold types and places, never values."""
    try:
        yield
    except msgspec.ValidationError as error:
        raise file.error(f"corrupt, or of an unknown version: {error}") from error
    except msgspec.DecodeError as error:
        if "truncated" in str(error):
            raise file.error("cut off: the JSON ends early. Copy it again, or let the profiler finish") from error
        raise file.error(f"corrupt: {error}") from error
    except UnicodeDecodeError:
        raise file.error("corrupt: it holds text that is not UTF-8") from None
    except RecursionError:
        raise file.error("corrupt: the JSON is nested too deeply") from None
    except Exception as error:
        from polars.exceptions import ComputeError, InvalidOperationError

        if isinstance(error, ArithmeticError | InvalidOperationError | ComputeError):
            raise file.error("corrupt: it holds a number that is out of range") from None
        raise
