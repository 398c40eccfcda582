import shutil

import pytest

from vnn_core.store.store import Store


@pytest.fixture
def store(trained_store, tmp_path):
    return Store.open(shutil.copytree(trained_store, tmp_path / "store"))
