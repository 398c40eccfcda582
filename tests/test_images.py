import csv
import io
import random
import struct
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vnn_core.catalogs.names import IMAGE_SUFFIXES
from vnn_core.errors import Refused
from vnn_core.images import read_image

ORDINARY = Path(__file__).parent / "data" / "ordinary"
with open(ORDINARY / "cases.csv", encoding="utf-8") as file:
    CASES = {r["file"]: r["expected"] for r in csv.DictReader(file) if "photos/" in r["file"]}
GOOD = [name for name in CASES if "/refuse/" not in name]
CLEAN = Image.open(ORDINARY / "photos/clean.png").convert("L")


def saved(image, format, **options):
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def assert_is_clean(image):
    assert image.mode == "RGB"
    assert image.width / image.height == pytest.approx(CLEAN.width / CLEAN.height, abs=0.01)
    assert np.abs(np.asarray(image.convert("L").resize(CLEAN.size), float) - CLEAN).mean() < 2


@pytest.mark.parametrize("name", GOOD)
def test_ordinary_photos(name):
    assert Path(name).suffix.lower() in IMAGE_SUFFIXES
    assert_is_clean(read_image((ORDINARY / name).read_bytes()))


@pytest.mark.parametrize("name", sorted(CASES.keys() - set(GOOD)))
def test_broken_photos(name):
    with pytest.raises(Refused, match=CASES[name].removeprefix("refuse: ")):
        read_image((ORDINARY / name).read_bytes())


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_orientation_is_applied_once_in_every_format(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = CLEAN.convert("RGB").transpose(Image.Transpose.ROTATE_90)
    assert_is_clean(read_image(saved(sideways, format, exif=exif.tobytes())))


def test_transparency_without_an_alpha_channel():
    keyed = np.where(np.asarray(CLEAN) == 255, 1, CLEAN).astype(np.uint8)
    deep = Image.fromarray(keyed.astype(np.uint16) * 257)
    assert_is_clean(read_image(saved(deep, "PNG", transparency=257)))
    colour = Image.fromarray(keyed).convert("RGB")
    assert_is_clean(read_image(saved(colour, "PNG", transparency=(1, 1, 1))))


def test_floats_of_unknown_range_are_refused():
    with pytest.raises(Refused, match="outside 0 to 1"):
        read_image(saved(CLEAN.convert("F"), "TIFF"))


@pytest.mark.parametrize(
    ("size", "cause"),
    [((16320, 12240), "truncated"), ((16000, 14000), "too large"), ((99999, 99999), "too large")],
)
def test_the_pixel_limit_is_above_phones_and_checked_before_decoding(size, cause):
    data = bytearray(saved(CLEAN, "PNG"))
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(Refused, match=cause):
        read_image(bytes(data[:200]))


@pytest.mark.parametrize("name", ["exif_6.jpg", "alpha.png", "animated.gif", "alpha.webp"])
def test_damage_gives_a_picture_or_a_refusal(name):
    rng, whole, outcomes = random.Random(0), (ORDINARY / "photos" / name).read_bytes(), set()
    for _ in range(40):
        data = bytearray(whole)
        data[rng.randrange(min(len(data), 400))] ^= 1 << rng.randrange(8)
        try:
            outcomes.add(read_image(bytes(data)).mode)
        except Refused:
            outcomes.add("refused")
    assert outcomes <= {"RGB", "refused"}
