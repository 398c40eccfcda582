"""All that reaches into Ray's private API. Most of it keeps a Ray on one machine private.

Check each part against Ray's source before allowing another version of Ray.
"""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

# The setting that keeps Ray on loopback also makes `ray start` refuse worker nodes. This lifts the
# refusal alone: every other module, and every process that it starts, still sees the setting.
RAY_COMMAND = """
import types
from ray.scripts import scripts
scripts.ray_constants = types.SimpleNamespace(**vars(scripts.ray_constants))
scripts.ray_constants.ENABLE_RAY_CLUSTER = True
scripts.main()
"""


@contextmanager
def private_start() -> Iterator[None]:
    """A Ray that starts in this block binds to loopback, and has a token that no file holds."""
    forget_token()
    # Ray read the loopback setting when it was imported. Its API server asks the cloud's metadata
    # address even with the dashboard and usage stats off, and no stage needs that server.
    with (
        patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex(32)),
        patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def forget_token() -> None:
    """Ray keeps the first token that it reads, and would offer it to the next cluster too."""
    from ray._raylet import AuthenticationTokenLoader

    AuthenticationTokenLoader.instance().reset_cache()


def own_gpus() -> int:
    """How many a Ray on this machine would find."""
    from ray._private.accelerators import get_accelerator_manager_for_resource

    return get_accelerator_manager_for_resource("GPU").get_current_node_num_accelerators()


def do_without_api_server(trainer: Any) -> None:
    """Ray Train's cleaner waits 12 seconds for it. A Ray that ends with its job needs none."""
    from ray.train.v2._internal.callbacks.placement_group_callback import (
        PlacementGroupCleanerCallback as Cleaner,
    )

    defaults = trainer._create_default_callbacks
    trainer._create_default_callbacks = lambda: [c for c in defaults() if type(c) is not Cleaner]
