"""Search by photo and by words."""
