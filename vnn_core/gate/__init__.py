"""Which model should serve search: the untrained one, the trained incumbent or a candidate."""
