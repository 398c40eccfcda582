"""Ray Data's actors, for work that must first load something large."""

import logging
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import ray.data
from ray.data.exceptions import ExecutionTimeoutError

from vnn.pipelines.runtime.cluster import CPU_NODES, unmet, wait_seconds

CALLS_ON_A_GPU = 2  # at once: the GPU goes on with one item while the other's result is written

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_actors(
    make_worker: Callable[[], Callable[[Item], Result]],
    items: Sequence[Item],
    actors: int,
    gpus_each: int = 0,
) -> Iterator[Result]:
    """Each actor makes one worker. Results come as they are ready, in any order.

    An item says where its rows are, so no reading task competes with the actors for a CPU.
    Actors that the cluster has no room for start nodes, and the others work meanwhile.
    """
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    dataset = ray.data.from_items(list(map(pickle.dumps, items)), override_num_blocks=len(items))
    context = dataset.context
    # Stages show their own progress, and raise a worker's own error.
    context.enable_progress_bars = context.print_on_execution_start = False
    ray.data.DataContext.get_current().raise_original_map_exception = True
    context.raise_original_map_exception = True
    context.execution_no_progress_timeout_s = wait_seconds()
    context.execution_options.label_selector = None if gpus_each else CPU_NODES
    calls = CALLS_ON_A_GPU if gpus_each else 1
    pool = ray.data.ActorPoolStrategy(
        size=min(actors, len(items)),
        max_tasks_in_flight_per_actor=calls,
        max_concurrent_calls_per_actor=calls,
        enable_true_multi_threading=True,
    )
    results = dataset.map_batches(
        _Actor,
        fn_constructor_args=(make_worker,),
        batch_size=1,
        compute=pool,
        num_cpus=1,
        num_gpus=gpus_each,
    )
    try:
        yield from (pickle.loads(row["result"]) for row in results.iter_rows())
    except ExecutionTimeoutError:
        raise unmet("GPU" if gpus_each else "CPU") from None


class _Actor:
    def __init__(self, make_worker: Callable[[], Callable[[Any], object]]) -> None:
        self._work = make_worker()

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[bytes]]:
        return {"result": [pickle.dumps(self._work(pickle.loads(item))) for item in batch["item"]]}
