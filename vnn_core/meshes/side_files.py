"""A reader's only way to other files: buffers, materials, textures and referenced parts."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Self

from vnn_core.errors import Refused
from vnn_core.meshes import formats
from vnn_core.meshes.names import bare_name

if TYPE_CHECKING:
    from vnn_core.meshes.materials import Texture

# Exporters write the path that a picture had on the artist's machine. It is shipped in these.
_TEXTURE_FOLDERS = ("", "textures", "Textures", "../textures", "../Textures")


@dataclass
class _Ledger:
    results: dict[str, bytes | Refused] = field(default_factory=dict)
    size: int = 0


@dataclass(frozen=True)
class SideFiles:
    """Reads each file once, within the limits. Names are paths from `folder`, with / or \\."""

    source: Callable[[str], bytes]  # takes a path from the model's folder, and confines it
    folder: str = ""
    _ledger: _Ledger = field(default_factory=_Ledger)

    @classmethod
    def of(cls, files: Mapping[str, bytes]) -> Self:
        def source(path: str) -> bytes:
            if path not in files:
                raise Refused(f"missing side file: {path}")
            return files[path]

        return cls(source)

    def path(self, name: str) -> str:
        """The file's path from the model's folder: the same for every way to name it."""
        name = name.replace("\\", "/")
        return name if ":/" in name else posixpath.normpath(posixpath.join(self.folder, name))

    def beside(self, name: str) -> Self:
        """The side files of the side file `name`, which names them from its own folder."""
        return replace(self, folder=posixpath.dirname(self.path(name)))

    def read(self, name: str) -> bytes:
        """A file that the shape cannot do without. Refused if it is missing or outside."""
        path, ledger = self.path(name), self._ledger
        if path not in ledger.results:
            if len(ledger.results) >= formats.MAX_SIDE_FILES:
                raise Refused(f"too large: over the limit of {formats.MAX_SIDE_FILES:,} side files")
            if ledger.size > formats.MAX_FILE_BYTES:
                raise _too_large()
            try:
                ledger.results[path] = data = self.source(path)
                ledger.size += len(data)
            except Refused as refusal:
                ledger.results[path] = refusal
            if ledger.size > formats.MAX_FILE_BYTES:
                ledger.results[path] = _too_large()
        if isinstance(result := ledger.results[path], Refused):
            raise result
        return result

    def find(self, name: str) -> bytes | None:
        """A file that the shape can do without. Raises only if it may be readable another time."""
        return formats.optional(partial(self.read, name))

    def find_picture(self, name: str) -> bytes | None:
        """As `find`, and failing that by its bare name, in the places where textures are kept."""
        bare = bare_name(name)
        places = [name, *(posixpath.join(folder, bare) for folder in _TEXTURE_FOLDERS)]
        return next(filter(None, map(self.find, places)), None) if bare else None

    def texture(self, name: str) -> "Texture":
        from vnn_core.meshes.materials import Texture

        return Texture(partial(self.find_picture, name))


def _too_large() -> Refused:
    return Refused(f"too large: side files over the limit of {formats.MAX_FILE_BYTES:,} bytes")
