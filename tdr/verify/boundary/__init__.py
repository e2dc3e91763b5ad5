"""The rules of the `boundary` layer. Each is a pure function of the changed files."""
