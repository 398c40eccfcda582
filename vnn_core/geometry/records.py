"""What the geometry of shapes is kept under."""

# The partition of the cached tables. Raise it when a mesh or a pair would give another row.
METHOD = "4"
