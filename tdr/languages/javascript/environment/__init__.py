"""Making a JavaScript project's test environment."""
