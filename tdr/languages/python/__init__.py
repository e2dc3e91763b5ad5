"""Python. `language.py` lists its parts."""
