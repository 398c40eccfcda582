"""Decisions about a store: its catalogs, its models, and what it keeps. None needs Ray."""
