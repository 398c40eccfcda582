import pyarrow as pa

from vnn_core.store.examples import examples_of


def shape(content, label, split="train", validation=False, key=None):
    row = {"catalog": "c", "content_hash": content, "key": key or content, "label": label}
    return row | {"split": split, "validation": validation, "format": "off", "geometry": ""}


def test_no_copy_of_a_test_or_validation_shape_is_trained_on():
    shapes = [
        shape("a", "chair"),
        shape("b", "table"),
        shape("c", None),
        shape("tested", "chair", "test"),
        shape("tested", "chair", key="tested, turned"),
        shape("tested, saved again", "chair", key="tested"),
        shape("held", "chair", validation=True),
        shape("held", "chair", key="held, turned"),
        shape("rare", "lamp", validation=True),
    ]
    examples = examples_of(pa.Table.from_pylist(shapes))
    assert examples.train == [("a", "chair"), ("b", "table")]
    assert examples.validation == [("held", "chair")]
