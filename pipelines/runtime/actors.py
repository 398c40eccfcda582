"""Ray Data, as every stage of ours uses it."""

import logging
import pickle
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import ray.data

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
    """
    quiet_ray_data()
    dataset = ray.data.from_items(list(map(pickle.dumps, items)), override_num_blocks=len(items))
    pool = ray.data.ActorPoolStrategy(size=min(actors, len(items)), max_tasks_in_flight_per_actor=1)
    results = dataset.map_batches(
        _Actor, fn_constructor_args=(make_worker,), compute=pool, num_cpus=1, num_gpus=gpus_each
    )
    return (pickle.loads(row["result"]) for row in results.iter_rows())


class _Actor:
    def __init__(self, make_worker: Callable[[], Callable[[Any], object]]) -> None:
        self._work = make_worker()

    def __call__(self, batch: Mapping[str, Any]) -> dict[str, list[bytes]]:
        return {"result": [pickle.dumps(self._work(pickle.loads(item))) for item in batch["item"]]}


def quiet_ray_data() -> ray.data.DataContext:
    """Stages show their own progress, and raise a worker's own error."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    return context
