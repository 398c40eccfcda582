import pytest

import vnn
from tests.lifetime.helpers import TINY, write_shapes
from tests.stages.helpers import private_copy


@pytest.fixture(scope="package")
def _plain(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    vnn.run(write_shapes(folder / "shapes", range(24)), str(folder / "store"), **TINY)
    return folder / "store", folder / "shapes"


@pytest.fixture
def plain(_plain, tmp_path):
    """The source and the store of an unlabelled catalog, "shapes", of 24 shapes."""
    return private_copy(*_plain, tmp_path)


@pytest.fixture
def trained(trained_store, catalog, tmp_path):
    return private_copy(trained_store, catalog, tmp_path)
