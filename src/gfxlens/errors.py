"""The errors that gfxlens raises. Only the front ends print them."""


class GfxlensError(Exception):
    """gfxlens could not do the job. The message is meant for the user."""


class InputError(GfxlensError):
    """A file is missing, cut off, corrupt, foreign or over a limit."""

    def __init__(self, source: object, cause: str) -> None:
        # A path need not be UTF-8, and every output must be able to hold it.
        self.source = str(source).encode(errors="surrogateescape").decode(errors="backslashreplace")
        super().__init__(self.source, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.source}: {self.cause}"


class EmptyRecordingError(InputError):
    """A profiler's file is intact, but its process ran no kernel, as a launcher does."""


class NotAFileError(InputError):
    """Something in a folder has no content to read: a link to a folder or to nothing, a pipe, a socket or a device."""


class UsageError(GfxlensError, ValueError):
    """An argument has a value that cannot be used."""


class UnknownNameError(GfxlensError, KeyError):
    """No target, device, rule, instruction or kernel has this name."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would quote it
