"""Ray Data's settings for every dataset of ours."""

import logging

import ray.data


def quiet_ray_data() -> ray.data.DataContext:
    """Stages show their own progress, and raise a worker's own error."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = False
    context.print_on_execution_start = False
    context.raise_original_map_exception = True
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    return context
