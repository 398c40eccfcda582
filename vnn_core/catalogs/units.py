"""The units of length that a user may name for files that declare none."""

from vnn_core.errors import VnnError

MILLIMETRES = {"um": 0.001, "mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8}
UNIT_CHOICES = "um, mm, cm, m, in or ft"

_METRIC = {"um": "micro", "mm": "milli", "cm": "centi", "m": ""}
UNIT_NAMES = (
    {unit: unit for unit in MILLIMETRES}
    | {
        f"{prefix}{metre}": unit
        for unit, prefix in _METRIC.items()
        for metre in ("metre", "metres", "meter", "meters")
    }
    | dict.fromkeys(("\N{MICRO SIGN}m", "\N{GREEK SMALL LETTER MU}m", "micron", "microns"), "um")
    | dict.fromkeys(("inch", "inches", "in.", '"'), "in")
    | dict.fromkeys(("foot", "feet", "ft."), "ft")
)


def unit_named(text: str) -> str:
    """A key of `MILLIMETRES`, from any usual spelling."""
    if (unit := UNIT_NAMES.get(text.strip().lower())) is None:
        raise VnnError(f"the unit is {text!r}, but must be {UNIT_CHOICES}")
    return unit
