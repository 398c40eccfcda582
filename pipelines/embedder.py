"""Write the features and descriptors which the store lacks."""

from collections.abc import Sequence

from vnn.pipelines.runtime.commits import committing
from vnn.pipelines.runtime.encoders import embed_on_actors
from vnn.pipelines.runtime.runs import current_run, progress
from vnn_core.embedding import Job, Written
from vnn_core.models.config import ModelSpec
from vnn_core.rendering.recipe import PICTURES
from vnn_core.store.keys import Encoding, views_partition


def embed_keys(keys: Sequence[str], spec: ModelSpec, model_id: str | None = None) -> None:
    """Give these rendered shapes features and, with a model, descriptors."""
    _fill(keys, Job(Encoding(spec.render, spec.encoder), model_id, describe=bool(model_id)))


def encode_keys(keys: Sequence[str], encoding: Encoding, model_id: str) -> None:
    """Give these stored photos or shapes one kind of features, for a model's photo search."""
    _fill(keys, Job(encoding, model_id, describe=False))


def _fill(keys: Sequence[str], job: Job) -> None:
    run = current_run()
    store = run.store
    run.counts.update(encoded=0)
    features = store.features.locate(job.encoding.partition)
    done = store.descriptors.locate(job.model_id) if job.describe and job.model_id else features
    missing = set(keys) - done.keys()
    if not missing:
        return
    views = store.views.locate(views_partition(job.encoding.recipe))
    to_encode = {key: views[key] for key in missing if key not in features}
    to_describe = {key: features[key] for key in missing if key in features}

    def commit(results: list[Written]) -> None:
        store.features.append([file for result in results for file in result.features])
        store.descriptors.append([file for result in results for file in result.descriptors])

    phase = "encode" if to_encode else "describe"
    unit = "photo" if job.encoding.recipe == PICTURES else "shape"
    with run.phase(phase), progress(phase, len(missing), unit) as bar:
        for written in committing(embed_on_actors(run, to_encode, to_describe, job), commit):
            bar.update(written.shapes)
            run.counts["encoded"] += sum(file.rows for file in written.features)
            run.counts["described"] += sum(file.rows for file in written.descriptors)
