"""Starting or joining Ray, fanning work out on it, and the record of a run."""
