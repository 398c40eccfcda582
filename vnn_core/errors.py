"""Errors whose message is written for the user."""


class VnnError(Exception):
    """A failure with a known cause. The command line prints it without a traceback."""


class Refused(VnnError):
    """One input file cannot be used. The message is the cause, without the file's name."""
