"""Checked meshes to views: camera rigs, the rasteriser and the pyrender back end."""
