"""Retrieval scores as the official evaluators compute them: one kernel, a file per protocol."""
