import random

import pytest

from vnn_core.reports.shortening import short_names

SCREWS = "Fasteners/Metric/Screw {} ISO4762 hexagon socket head 8,8 A2K.{}"
ROOMS = "Furniture > {} > Seating > {}"


@pytest.mark.parametrize(
    "telling",
    [
        {'SKU-4/12"': ['SKU-4/12"'], 'SKU-5/12"': ['SKU-5/12"']},
        {f"scans/{name}/google_16k/textured.obj": [name] for name in ("011_banana", "013_apple")},
        {
            ROOMS.format("Living room", "Sofas"): ["Sofas"],
            ROOMS.format("Living room", "Chairs"): ["Living", "Chairs"],
            ROOMS.format("Garden", "Chairs"): ["Garden", "Chairs"],
        },
        {
            SCREWS.format(size, format): [size, format]
            for size in ("M5x20", "M5x25", "M2.5x20")
            for format in ("step", "stl")
        },
        {f"HexagonSocketHeadCapScrew{size}Steel.stl": [size] for size in ("M5x20", "M6x20")},
        {f"{'f' * 60}{digit}{'f' * 60}": [digit] for digit in "12"},
    ],
)
def test_a_name_keeps_what_tells_it_apart(telling):
    for name, short in short_names(telling, 20).items():
        assert len(short) <= 20
        assert all(word in short for word in telling[name]), short


@pytest.mark.parametrize("seed", range(10))
def test_short_names_fit_differ_and_are_pieces_of_the_whole(seed):
    rng = random.Random(seed)
    words = [["kit", "old kit"], ["Models"], ["OBJ format", "STL format"], ["red_chair", "椅子"]]
    names = {f"{'/'.join(map(rng.choice, words))} {rng.randrange(30)}.obj" for _ in range(99)}
    shorts = short_names(names, 30)
    assert len(set(shorts.values())) == len(names)
    for name, short in shorts.items():
        assert len(short) <= 30
        assert short == name if len(name) <= 30 else all(p in name for p in short.split("…"))


def test_width_is_in_the_unit_of_the_measure():
    names = ["", "/" * 99, "x " * 50_000, "a/long/folder/chair.stl"]
    shorts = short_names(names, 100, lambda text: 10 * len(text))
    assert max(map(len, shorts.values())) <= 10
    assert shorts[names[-1]] == "…chair.stl"
