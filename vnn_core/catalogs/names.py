"""What a file is, by its name alone."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import takewhile

from vnn_core.meshes.formats import MESH_SUFFIXES, UNSUPPORTED_SUFFIXES, format_suffix

IMAGE_SUFFIXES = frozenset(
    {".png", ".jpg", ".jpeg", ".jfif", ".webp", ".gif", ".bmp", ".tif", ".tiff"}
    | {".avif", ".heic", ".heif"}
)
TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
CSV_STEMS = ("all", "train", "val", "test")  # SHREC's
LITTER = "hidden or system file"

_FORMAT_NAMES = {"stp": "step", "stpz": "step", "igs": "iges"}
_LITTER = re.compile(
    r"(?:^|/)(?:\.[^/]*|~\$[^/]*|__MACOSX|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|#recycle"
    r"|System Volume Information|lost\+found|@eaDir)(?:/|$)",
    re.IGNORECASE,
)


def file_name(path: str) -> str:
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def common_folder(folders: Iterable[str]) -> str:
    """The deepest folder that is or holds each of these."""
    levels = zip(*(folder.split("/") for folder in set(folders)), strict=False)
    return "/".join(level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels))


def suffix(path: str) -> str:
    """The extension in lower case, with its dot."""
    _, dot, extension = file_name(path).rpartition(".")
    return f".{extension.lower()}" if dot else ""


def stem(path: str) -> str:
    name = file_name(path)
    return name.rpartition(".")[0] or name


def format_of(path: str) -> str:
    """What a user calls a file's format: `step` for `a.STP.gz`."""
    extension = format_suffix(path)[1:]
    return _FORMAT_NAMES.get(extension, extension)


def is_3d(path: str) -> bool:
    """Whether this is a 3D file, in a format that we read or not."""
    extension = format_suffix(path)
    return extension in MESH_SUFFIXES or extension in UNSUPPORTED_SUFFIXES


def is_image(path: str) -> bool:
    return suffix(path) in IMAGE_SUFFIXES


def is_zip(path: str) -> bool:
    return path[-4:].lower() == ".zip"


def is_archive(path: str) -> bool:
    return path.lower().endswith((".zip", *TAR_SUFFIXES))


def is_classification(path: str) -> bool:
    """Whether a benchmark's labels may be in this file."""
    is_csv = suffix(path) == ".csv" and stem(path).lower() in CSV_STEMS
    return (is_csv or suffix(path) == ".cla") and not is_litter(path)


def is_litter(path: str) -> bool:
    """Whether this is, or lies in, something that an operating system or a tool left behind."""
    return _LITTER.search(path) is not None


def spellings(path: str) -> list[str]:
    """The ways to write a name that look alike: macOS stores accents apart from their letters."""
    if path.isascii():
        return [path]
    forms = [path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path)]
    return list(dict.fromkeys(forms))
