"""Reading edits to the Python tests that the base has."""
