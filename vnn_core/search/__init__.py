"""Queries. Each kind is a signal that ranks shapes; signals are fused, filtered and grouped."""
