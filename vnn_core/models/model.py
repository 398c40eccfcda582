"""A model as a store keeps it, and the vectors that it gives a shape."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from vnn_core.errors import Damaged, VnnError
from vnn_core.models.blending import fit_familiarity, search_vectors
from vnn_core.models.config import FORMAT_VERSION, ModelSpec
from vnn_core.models.statistics import Arrays, fit_general, general_vectors, softmax, unit

if TYPE_CHECKING:
    from vnn_core.models.head_runner import RunHead

SPEC_FILE = "model.json"
STATISTICS_FILE = "statistics.safetensors"
HEAD_FILE = "head.safetensors"
ENCODER_FILE = "encoder.safetensors"


@dataclass(eq=False, repr=False)
class Model:
    """A spec, frozen statistics and, if it was trained, weights."""

    FILES = SPEC_FILE, STATISTICS_FILE, HEAD_FILE, ENCODER_FILE

    spec: ModelSpec
    statistics: Arrays
    head_weights: Arrays = field(default_factory=dict)
    encoder_weights: bytes | None = None

    @classmethod
    def untrained(cls, spec: ModelSpec, features: np.ndarray) -> Self:
        """A model with no head, whose statistics are those of a sample (N, V, D)."""
        return cls(spec.model_copy(update={"head": None, "classes": ()}), fit_general(features))

    @classmethod
    def trained(
        cls, spec: ModelSpec, features: np.ndarray, head: Arrays, encoder: bytes | None = None
    ) -> Self:
        """A model of these weights, and of a sample (N, V, D) of its training shapes."""
        statistics = fit_general(features)
        statistics |= fit_familiarity(general_vectors(statistics, features.astype(np.float32)))
        return cls(spec, statistics, head, encoder)

    @classmethod
    def from_files(cls, files: Mapping[str, bytes]) -> Self:
        try:
            fields = json.loads(files[SPEC_FILE])
            if fields["format_version"] > FORMAT_VERSION:
                raise VnnError("a newer version of vnn wrote this model: upgrade vnn")
            spec = ModelSpec.model_validate(fields)
            return cls(
                spec,
                safetensors.numpy.load(files[STATISTICS_FILE]),
                safetensors.numpy.load(files[HEAD_FILE]) if spec.head else {},
                files[ENCODER_FILE] if spec.encoder.weights else None,
            )
        except KeyError as error:
            raise Damaged(f"the model is damaged: it lacks {error}") from error
        except (ValueError, TypeError, SafetensorError) as error:
            raise Damaged(f"the model is damaged: {error}") from error

    def to_files(self) -> dict[str, bytes]:
        files = {
            SPEC_FILE: self.spec.model_dump_json(indent=2).encode(),
            STATISTICS_FILE: safetensors.numpy.save(self.statistics),
        }
        if self.head_weights:
            files[HEAD_FILE] = safetensors.numpy.save(self.head_weights)
        if self.encoder_weights:
            files[ENCODER_FILE] = self.encoder_weights
        return files

    def describe(self, features: np.ndarray) -> Arrays:
        """Each shape's float32 vectors, by space, from its per-view features (B, V, D).

        "general" and "search" are always there; a trained model adds "trained" and "class_scores".
        """
        features = features.astype(np.float32)
        general = general_vectors(self.statistics, features)
        if self.spec.head is None:
            return {"general": general, "search": general}
        descriptors, logits = self._run_head(features)
        class_scores = softmax(logits)
        return {
            "general": general,
            "trained": unit(descriptors),
            "class_scores": class_scores,
            "search": search_vectors(self.statistics, general, class_scores),
        }

    def prepare(self) -> None:
        """Put the head's graph in this machine's cache, so that `describe` will need no torch."""
        _ = self._run_head

    @cached_property
    def _run_head(self) -> "RunHead":
        from vnn_core.models.head_runner import head_runner

        assert self.spec.head
        return head_runner(self.spec.head, self.head_weights, len(self.spec.views))
