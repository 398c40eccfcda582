"""The scanner that every text format shares: from bytes to lines of numbers."""

import codecs
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vnn_core.errors import Refused
from vnn_core.kernels import helper, kernel
from vnn_core.meshes.arrays import Growing, gather
from vnn_core.meshes.formats import MAX_LINE_BYTES, MAX_NUMBERS
from vnn_core.meshes.names import decoded

BLOCK_BYTES = 1 << 20

_LINE_END = re.compile(rb"[\r\n]")
_SPACE = re.compile(rb"\s")
_POWERS_OF_TEN = 10.0 ** np.arange(309)
_LF, _CR, _BLANK, _HASH, _PLUS, _COMMA, _MINUS, _POINT, _SLASH, _ZERO, _NINE = b"\n\r #+,-./09"
_E = ord("e")
_LOWER = 0x20  # the bit that makes a letter lower case
_NAN, _INF = int.from_bytes(b"nan"), int.from_bytes(b"inf")


class Lines(NamedTuple):
    """The lines of a text that hold something, in order."""

    values: np.ndarray  # all their numbers
    starts: np.ndarray  # where each line's numbers start in `values`
    sizes: np.ndarray  # how many it has
    kinds: np.ndarray  # which keyword it starts with


def utf8(data: bytes) -> bytes:
    """The text without its byte-order mark, in an encoding that extends ASCII."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16").encode()
    return data.removeprefix(codecs.BOM_UTF8)


def label(text: bytes, position: float) -> str:
    """The rest of a line, from the position that `scan_lines` gave for it."""
    return decoded(_LINE_END.split(text[int(position) : int(position) + 1024], 1)[0].strip())


def scan_lines(
    text: bytes,
    start: int = 0,
    keywords: Sequence[bytes] = (),
    labels: Sequence[bytes] = (),
    second_field: bytes = b"",
) -> Iterator[Lines]:
    """Scans a block of whole lines at a time, so that memory follows the mesh and not its text.

    With `keywords` (lower case, up to seven letters), only lines that start with one are read.
    `#` starts a comment, a comma may stand for the point, and `7/8/9` is 7. After the keyword
    `second_field` it is 8, and 0 if there is none. `labels` are further keywords, which text
    follows: their one number is its position.
    """
    return _scan_blocks(text, start, _LINE_END, keywords, labels, second_field)


def scan_numbers(text: bytes, start: int = 0) -> np.ndarray:
    """Every number of a text whose line ends mean nothing."""
    numbers = Growing(np.float64)
    for lines in _scan_blocks(text, start, _SPACE):
        numbers.extend(lines.values)
        if len(numbers) > MAX_NUMBERS:
            raise Refused(f"too large: over the limit of {MAX_NUMBERS:,} numbers in one list")
    return numbers.array()


def points(lines: Lines, chosen: np.ndarray | slice) -> np.ndarray:
    """The first three numbers of the chosen lines."""
    starts = lines.starts[chosen]
    if (lines.sizes[chosen] < 3).any():
        raise Refused("truncated or malformed: a vertex has fewer than three coordinates")
    return gather(lines.values, starts, np.full(len(starts), 3)).reshape(-1, 3)


def colours_at(lines: Lines, starts: np.ndarray, has_colour: np.ndarray) -> np.ndarray:
    """The three numbers from each start, or NaN."""
    colours = lines.values.take(starts[:, None] + np.arange(3), mode="clip")
    colours[~has_colour] = np.nan
    return colours


def _scan_blocks(
    text: bytes,
    start: int,
    boundary: re.Pattern[bytes],
    keywords: Sequence[bytes] = (),
    labels: Sequence[bytes] = (),
    second_field: bytes = b"",
) -> Iterator[Lines]:
    codes = np.array([int.from_bytes(keyword) for keyword in (*keywords, *labels)], np.int64)
    first_label = len(keywords) if labels else len(keywords) + 1
    slashed = keywords.index(second_field) if second_field else -1
    while start < len(text):
        cut = boundary.search(text, start + BLOCK_BYTES)
        end = cut.end() if cut else len(text)
        if end - start > MAX_LINE_BYTES:
            raise Refused(f"too large: a line is over the limit of {MAX_LINE_BYTES:,} bytes")
        # The kernel relies on the last line end, and looks up to three bytes ahead.
        block = b"".join([memoryview(text)[start:end], b"\n\n\n"])
        room = len(block) // 2
        values, ends, kinds = np.empty(room), np.empty(room + 1, np.int64), np.empty(room, np.int8)
        count, bad = _scan(
            np.frombuffer(block, np.uint8), codes, first_label, slashed, start, values, ends, kinds
        )
        if bad >= 0:
            line = text.count(b"\n", 0, start + bad) + 1
            word = block[bad : bad + 20].split()[0].decode(errors="replace")
            cause = "truncated" if start + bad + len(word) >= len(text) else "malformed"
            raise Refused(f"{cause}: {word!r} on line {line} is not a number")
        yield Lines(values[: ends[count]], ends[:count], np.diff(ends[: count + 1]), kinds[:count])
        start = end


@helper
def _second_fields(
    text: np.ndarray, at: np.uint64, values: np.ndarray, count: np.uint64
) -> tuple[np.uint64, np.uint64]:
    one = np.uint64(1)
    while text[at] != _LF and text[at] != _CR and text[at] != _HASH:
        if text[at] <= _BLANK:
            at += one
            continue
        slashes, sign, value = 0, 1.0, 0.0
        while text[at] > _BLANK and text[at] != _HASH:
            slashes += text[at] == _SLASH
            if slashes == 1 and text[at] == _MINUS:
                sign = -1.0
            elif slashes == 1 and _ZERO <= text[at] <= _NINE:
                value = value * 10 + (text[at] - _ZERO)
            at += one
        values[count] = sign * value
        count += one
    return at, count


@kernel
def _scan(
    text: np.ndarray,
    keywords: np.ndarray,
    first_label: int,
    slashed: int,
    start: int,
    values: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
) -> tuple[np.uint64, np.int64]:
    """Returns the count of lines, and where the first word that is no number starts, or -1."""
    one = np.uint64(1)  # unsigned positions spare each read a test for negative indices
    at, count, lines = np.uint64(0), np.uint64(0), np.uint64(0)
    ends[0] = 0
    while at < len(text):
        if text[at] <= _BLANK:
            at += one
            continue
        kind = 0
        if len(keywords):
            word = 0
            while text[at] > _BLANK:
                word = (word << 8) | text[at] | _LOWER
                at += one
            while kind < len(keywords) and keywords[kind] != word:
                kind += 1
        wanted = kind < len(keywords) or (len(keywords) == 0 and text[at] != _HASH)

        numeric = wanted and kind < first_label and kind != slashed
        if wanted and kind >= first_label:
            values[count] = start + np.int64(at)
            count += one
        elif kind == slashed:
            at, count = _second_fields(text, at, values, count)

        while numeric:
            byte = text[at]
            if byte <= _BLANK:
                if byte == _LF or byte == _CR:  # noqa: SIM109 (slower as a tuple)
                    break
                at += one
                continue
            if byte == _HASH:
                break
            token = at
            sign = -1.0 if byte == _MINUS else 1.0
            at += np.uint64((byte == _MINUS) | (byte == _PLUS))
            first = at
            mantissa, exponent = 0.0, 0
            while _ZERO <= text[at] <= _NINE:
                mantissa = mantissa * 10 + (text[at] - _ZERO)
                at += one
            if text[at] == _POINT or text[at] == _COMMA:
                at += one
                first += one
                while _ZERO <= text[at] <= _NINE:
                    mantissa = mantissa * 10 + (text[at] - _ZERO)
                    exponent -= 1
                    at += one
            if text[at] > _BLANK or at == first:
                valid = bool(at > first)
                if valid and text[at] | _LOWER == _E:
                    at += one
                    direction = -1 if text[at] == _MINUS else 1
                    at += np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
                    valid = _ZERO <= text[at] <= _NINE
                    power = 0
                    while _ZERO <= text[at] <= _NINE:
                        power = min(power * 10 + int(text[at]) - _ZERO, 9999)
                        at += one
                    exponent += direction * power
                byte = text[at]
                skip = byte == _SLASH
                if not valid:
                    word = 0
                    for ahead in range(3):
                        word = (word << 8) | text[at + np.uint64(ahead)] | _LOWER
                    valid = skip = (word == _NAN) | (word == _INF)
                    mantissa = np.nan
                elif byte == _HASH and text[at - one] == _POINT:  # 1.#IND, of old Windows
                    skip, mantissa = True, np.nan
                elif byte == _COMMA:
                    at += one
                while skip and text[at] > _BLANK:
                    at += one
                if not valid or (text[at] > _BLANK and text[at] != _HASH):
                    return lines, np.int64(token)
            if exponent < 0:
                mantissa /= _POWERS_OF_TEN[min(-exponent, 308)]
            elif exponent > 0:
                mantissa *= _POWERS_OF_TEN[min(exponent, 308)]
            values[count] = sign * mantissa
            count += one

        if wanted:
            kinds[lines] = kind
            lines += one
            ends[lines] = count
        while text[at] != _LF and text[at] != _CR:
            at += one
    return lines, np.int64(-1)
