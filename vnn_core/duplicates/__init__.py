"""Finding shapes that are copies of one another."""
