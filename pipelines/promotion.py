"""The gate: a candidate replaces the current model only if it ranks validation shapes better."""

from vnn.pipelines.embedder import embed_keys
from vnn.pipelines.ranker import rank
from vnn.pipelines.release import publish, rendered_shapes
from vnn.pipelines.runtime.runs import current_run
from vnn_core.store.arrays import read_descriptors
from vnn_core.store.examples import Examples, examples_of
from vnn_core.store.registry import current_release, load_model, model_row

MARGIN = 0.002  # of mAP: a promotion re-embeds every catalog, so a tie is not enough


def judge(candidate: str, examples: Examples) -> str:
    """Promote the candidate or not, and return the verdict. A model is judged once."""
    store = current_run().store
    row = model_row(store, candidate) or {}
    if row["verdict"]:
        return str(row["verdict"])
    current = current_release(store)
    if current is None or current.model == candidate:
        better, reason = True, "the first model"
    else:
        better, reason = _compare(candidate, current.model, examples)
    if better:
        publish(candidate)
    verdict = f"{'promoted' if better else 'rejected'}: {reason}"
    store.models.replace(candidate, [row | {"verdict": verdict}])
    return verdict


def _compare(candidate: str, current: str, examples: Examples) -> tuple[bool, str]:
    labels = [example.label for example in examples.validation]
    if not 1 < len(set(labels)) < len(labels):
        untrained = load_model(current_run().store, current).spec.head is None
        return untrained, "too few validation shapes to compare models"
    new, old = (_validation_map(model, examples) for model in (candidate, current))
    reason = f"validation mAP {new:.4f} against {old:.4f} on {len(labels)} shapes"
    return new >= old + MARGIN, reason


def _validation_map(model_id: str, examples: Examples) -> float:
    from vnn_core.metrics.scoring import score

    store = current_run().store
    spec = load_model(store, model_id).spec
    # The same shapes may have other keys under this model's render recipe.
    own = examples_of(rendered_shapes(spec.render, examples.catalogs))
    keys, labels = zip(*own.validation, strict=True)
    embed_keys(keys, spec, model_id)
    vectors = read_descriptors(store, model_id, "search", keys)
    ranking = rank(vectors, vectors, spec.ranking)
    return score("modelnet", ranking.distances, labels, labels).metrics["mAP"]
