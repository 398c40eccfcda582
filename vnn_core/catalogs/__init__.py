"""Folders, archives, manifests and benchmark layouts, turned into shape records."""
