"""The part of a release's index that answers photos and words."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import safetensors.numpy

from vnn_core.errors import VnnError
from vnn_core.location import Location
from vnn_core.models.photo_config import PhotoConfig
from vnn_core.settings import Settings

if TYPE_CHECKING:
    from vnn_core.models.statistics import Arrays
    from vnn_core.photos.matcher import Matcher

CONTENTS, ARRAYS = "photos.json", "photos.safetensors"


class Contents(Settings):
    config: PhotoConfig
    multimodal: tuple[str, ...]  # the catalogs whose shapes SigLIP has encoded
    classes: tuple[str, ...]  # those learnt from labelled photos


class PhotoIndex:
    """Its rows are those of the index in the same folder."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder

    def write(self, contents: Contents, arrays: Arrays) -> None:
        contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        (self.folder / ARRAYS).write_bytes(safetensors.numpy.save(contiguous))
        (self.folder / CONTENTS).write_bytes(contents.model_dump_json(indent=2).encode())

    def exists(self) -> bool:
        return all((self.folder / name).is_file() for name in (CONTENTS, ARRAYS))

    @cached_property
    def contents(self) -> Contents:
        return Contents.model_validate_json((self.folder / CONTENTS).read_bytes())

    @cached_property
    def matcher(self) -> Matcher:
        from vnn_core.photos.matcher import Matcher

        if not self.exists():
            raise _not_multimodal()
        arrays = safetensors.numpy.load((self.folder / ARRAYS).read_bytes())
        return Matcher(self.contents.config, arrays)

    def rows(self, allowed: np.ndarray | None, by_words: bool) -> np.ndarray:
        """The allowed rows that can be ranked. Labelled photos serve every catalog."""
        able = self.matcher.multimodal
        if self.contents.classes and not by_words:
            able = np.ones_like(able)
        rows = np.flatnonzero(able if allowed is None else able & allowed)
        if not len(rows) and (allowed is None or allowed.any()):
            raise _not_multimodal()
        return rows


def _not_multimodal() -> VnnError:
    return VnnError(
        "these shapes cannot be searched that way yet: `vnn embed SOURCE --multimodal` makes a "
        "catalog searchable by photo and by words"
    )
