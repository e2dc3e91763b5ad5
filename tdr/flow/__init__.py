"""One task's way, from its file to an accepted commit."""
