"""Suggesting labels for shapes that have none."""
