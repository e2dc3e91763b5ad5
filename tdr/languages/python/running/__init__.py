"""Running tests with pytest."""
