import pytest

from vnn_core.duplicates.keeping import interchangeable, preference, why_keep


def file(path, colours=None, faces=100, left_out=(), content=None):
    suffix = path.rpartition(".")[2]
    known = {"format": suffix, "size_assumed": suffix in ("stl", "obj"), "faces": faces}
    known |= {"left_out": left_out, "content_hash": content or path}
    return {"catalog": "c", "id": path, "path": path, "colours": colours, **known}


def sets(*files):
    return sorted(sorted(f["id"] for f in own) for own in interchangeable(files))


@pytest.mark.parametrize(
    ("kept", "other", "why"),
    [
        (file("Copy of a.step"), file("a.stl", faces=900), "CAD source"),
        (file("a.obj", "red"), file("a.stl"), "colours"),
        (file("long name.stl"), file("Copy of a.stl"), "not named as a copy"),
        (file("long name.stl"), file("a (1).stl"), "not named as a copy"),
        (file("long name.stl"), file("a_copy2.stl"), "not named as a copy"),
        (file("new/long.stl"), file("old/a.stl"), "not named as a copy"),
        (file("mould holder.stl", faces=900), file("a.stl"), "finest"),
        (file("z.stl"), file("a/z.stl"), "shortest"),
    ],
)
def test_which_file_is_kept_and_why(kept, other, why):
    assert preference(kept) < preference(other)
    assert why in why_keep(kept, [other])


def test_colour_variants_stay_apart_with_their_own_exports():
    formats = {"glb": "1", "fbx": "2", "stl": None}
    files = [
        file(f"{f}/{n}.{f}", c and n + c)
        for n in ("ketchup", "mustard")
        for f, c in formats.items()
    ]
    assert sets(*files, file("Copy of ketchup.glb", "ketchup1"), file("bottle.stl")) == [
        ["Copy of ketchup.glb", "fbx/ketchup.fbx", "glb/ketchup.glb", "stl/ketchup.stl"],
        ["bottle.stl"],
        ["fbx/mustard.fbx", "glb/mustard.glb", "stl/mustard.stl"],
    ]


def test_one_name_in_two_colours_is_told_apart_by_its_folder():
    files = [file(f"{c}/chair.{f}", c + f) for c in ("red", "blue") for f in ("glb", "fbx")]
    assert sets(*files) == [
        ["blue/chair.fbx", "blue/chair.glb"],
        ["red/chair.fbx", "red/chair.glb"],
    ]


def test_namesakes_in_two_formats_are_one_colouring_only_if_their_folders_agree():
    red = file("red/GLB files/chair.glb", "1")
    assert len(sets(red, file("red/FBX files/chair.fbx", "2"))) == 1
    assert len(sets(red, file("blue/FBX files/chair.fbx", "2"))) == 2


def test_a_file_that_holds_more_than_was_compared_is_a_copy_only_of_its_bytes():
    scenes = [
        file(f"{name}.obj", left_out=["a floor"], content=name[0]) for name in ("a", "a2", "b")
    ]
    assert sets(file("bare.stl"), *scenes) == [["a.obj", "a2.obj"], ["b.obj"], ["bare.stl"]]


def test_a_plain_file_joins_the_only_colouring():
    assert sets(file("a.glb", "red"), file("b.stl")) == [["a.glb", "b.stl"]]
