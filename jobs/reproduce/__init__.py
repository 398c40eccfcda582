"""Jobs that run the papers' experiments, and the figures that those published."""
