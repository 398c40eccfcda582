"""What a shape is, whatever its pose and its triangles, and whether two are the same part."""
