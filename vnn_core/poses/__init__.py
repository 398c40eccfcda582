"""Which way up a shape is drawn: by its file, its neighbours and its own surface."""
