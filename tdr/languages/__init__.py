"""All that TDR knows of programming languages. `language.py` is the seam, and `registry.py` lists the languages."""
