"""Search 3D catalogs."""
