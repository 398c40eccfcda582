import shutil

import pytest

import vnn
from tests.photos.fixtures import write_photos
from tests.stages.helpers import run_with_training


@pytest.fixture(scope="session")
def parts(multimodal_store):
    return multimodal_store.with_name("parts")


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("labelled") / "photos")


@pytest.fixture(scope="session")
def adapted_store(multimodal_store, parts, photos, tmp_path_factory):
    """Labelled photos, and a model that has seen no shape's label."""
    store = shutil.copytree(multimodal_store, tmp_path_factory.mktemp("adapted") / "store")
    vnn.embed(str(parts), str(store), photos=str(photos))
    return store


@pytest.fixture(scope="session")
def labelled_store(adapted_store, parts, photos, tmp_path_factory):
    """Labelled photos and a trained model, with no help from SigLIP's view of the shapes."""
    store = shutil.copytree(adapted_store, tmp_path_factory.mktemp("both") / "store")
    summary = run_with_training(str(parts), str(store), photos=str(photos), multimodal=False)
    assert summary.counts["encoded"] == 0
    return store
