"""Delta Lake tables and the model registry, on a folder or S3."""
