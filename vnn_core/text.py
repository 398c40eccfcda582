"""Users' text on a terminal."""


def one_line(text: object) -> str:
    """Spell out control characters, so that a file's name cannot command the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))
