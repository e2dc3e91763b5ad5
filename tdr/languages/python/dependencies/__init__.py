"""The packages that a Python project declares and imports."""
