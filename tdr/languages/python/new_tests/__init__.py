"""Reading the Python tests that a change adds."""
