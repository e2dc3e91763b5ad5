"""Python code that is written to pass its tests, and not to work."""
