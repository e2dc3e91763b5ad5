"""JavaScript and TypeScript. `language.py` lists their parts."""
