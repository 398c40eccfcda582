"""Samples that an estimate is fitted to, and how far a catalog has moved on from one."""

from collections.abc import Collection

import pyarrow.compute as pc

from vnn_core.store.columns import Column

SAMPLE = 1024
OUTGROWN = 0.5  # the drift of a catalog that has doubled, or has lost or replaced half of itself


def sample_of(keys: Column, size: int = SAMPLE) -> list[str]:
    """The lowest keys. They begin with a hash, so these are a fair sample, and a stable one."""
    distinct = pc.unique(keys)
    return distinct.take(pc.bottom_k_unstable(distinct, size)).to_pylist() if len(keys) else []


def drift(then: Collection[str], now: Collection[str]) -> float:
    """The share of the larger sample that the other lacks."""
    return 1 - len(set(then) & set(now)) / max(len(then), len(now)) if then or now else 0
