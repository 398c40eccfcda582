"""What photo search keys its work and its classes on."""

import re

MATCHER_VERSION = 3  # Raise it whenever the same features give another photo index.


def class_key(label: str) -> str:
    """Classes match by name, whatever its case and separators: "Night Stand", "nightstand"."""
    return re.sub(r"[\s_-]+", "", label).casefold()
