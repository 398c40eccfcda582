"""S3, behind `Location`. Paths here are "bucket/key"."""
