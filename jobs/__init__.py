"""Jobs: short lists of steps. Imported as `vnn.jobs`."""
