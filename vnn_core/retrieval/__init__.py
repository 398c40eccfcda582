"""The index, re-ranking and queries."""
