"""Pages and pictures for people: the report, groups of duplicates and contact sheets."""
