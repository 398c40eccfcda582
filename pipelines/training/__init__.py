"""Training on Ray Train: its launch, and what its workers run."""
