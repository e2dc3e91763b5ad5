"""Making a Python project's test environment."""
