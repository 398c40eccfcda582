"""Errors whose message is written for the user."""

from typing import Self


class VnnError(Exception):
    """A failure with a known cause. The command line prints it without a traceback."""


class StorageError(OSError, VnnError):
    """S3 cannot be used. It is an OSError, as the same trouble with a disk would be."""


class Refused(VnnError):
    """One input file cannot be used. The message is the cause, without the file's name."""

    def about(self, subject: str) -> Self:
        """The same kind of refusal, of a file that the input needs."""
        return type(self)(f"{subject}: {self}")


class Unavailable(Refused):
    """A file that may become readable without changing, so it is worth trying again."""


class Forbidden(Unavailable):
    """A file that this user or role may not read."""


class Damaged(VnnError):
    """A file of the store is missing, or is not as it was written."""


class UsageError(VnnError):
    """The arguments do not go together."""
