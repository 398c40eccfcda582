"""Compositions of stages, and the command line. Imported as `vnn.jobs`."""
