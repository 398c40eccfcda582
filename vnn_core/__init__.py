"""The library: everything that needs no Ray."""
