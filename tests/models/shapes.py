"""Inputs that the model tests share."""

import numpy as np

from vnn_core.meshes.reading import read_mesh
from vnn_core.rendering.recipe import RenderRecipe
from vnn_core.rendering.views import render_views
from vnn_core.synthetic import CLASSES, make_shape, off_bytes


def rendered(count, size=224, classes=2, seed=0):
    """Views (count, 12, size, size) of synthetic shapes, and their labels."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % classes
    files = [off_bytes(*make_shape(CLASSES[label], rng)) for label in labels]
    meshes = [read_mesh(data, "shape.off") for data in files]
    return np.stack([render_views(mesh, RenderRecipe(size=size), "z") for mesh in meshes]), labels


def clustered(count, classes=3, size=48, seed=0, first_class=0):
    """Features (count, 12, size) around one centre a class, far from zero as real ones are."""
    labels = first_class + np.arange(count) % classes
    centres = np.stack([np.random.default_rng(label).normal(size=size) for label in labels])
    rng = np.random.default_rng([seed, 1])
    noise = 0.5 * rng.normal(size=(count, 1, size)) + 0.5 * rng.normal(size=(count, 12, size))
    return (2 + centres[:, None] + noise).astype(np.float16), labels


def cosines(first, second):
    first, second = first.astype(np.float32), second.astype(np.float32)
    lengths = np.linalg.norm(first, axis=-1) * np.linalg.norm(second, axis=-1)
    return (first * second).sum(-1) / lengths
