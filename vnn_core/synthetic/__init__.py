"""Generated shapes, for the demo and tests. `parts` and `assets` load trimesh, so are not here."""

from vnn_core.synthetic.catalog import CLASSES, lifelike_off, make_shape, off_bytes, write_catalog

__all__ = ["CLASSES", "lifelike_off", "make_shape", "off_bytes", "write_catalog"]
