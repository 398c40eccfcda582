"""Photos and words against what the shapes look like. `vnn_core/photos/` does the scoring."""

from vnn_core.search.library import Library
from vnn_core.search.results import Results
from vnn_core.search.signal import Mask, Ranking, Signal


class Photo(Signal):
    kind = "photo"

    def __init__(self, library: Library, data: bytes) -> None:
        from vnn_core.rendering.pictures import read_picture

        self._library, self._index = library, library.photo_index
        matcher = self._index.matcher
        self.is_calibrated = matcher.is_calibrated and not matcher.config.encoder
        picture = read_picture(data)[None]
        with library.encoding:
            self._features = [encode(picture)[0] for encode in library.photo_encoders]

    def rank(self, count: int, allowed: Mask) -> Ranking:
        return Ranking(*self._index.by_photo(self._features, count, allowed))

    def note_reach(self, results: Results, allowed: Mask) -> None:
        library = self._library
        passed = [name for name in library.catalogs_in(allowed) if name not in library.multimodal]
        if passed and not self._index.contents.classes:
            results.not_searched = passed
            results.notes.append(f"Not searched by photo, as not multimodal: {', '.join(passed)}.")


class Meaning(Signal):
    """Words, in the multimodal catalogs."""

    kind = "words"

    def __init__(self, library: Library, text: str) -> None:
        self._index = library.photo_index
        self.is_calibrated = self._index.matcher.is_calibrated
        with library.encoding:
            self._vector = library.word_encoder(text)

    def rank(self, count: int, allowed: Mask) -> Ranking:
        if allowed is not None and not (allowed & self._index.multimodal).any():
            return Ranking.of({}, count)
        return Ranking(*self._index.by_words(self._vector, count, allowed))
