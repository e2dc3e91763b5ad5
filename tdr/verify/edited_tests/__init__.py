"""Whether an edit of old tests demands less than they did. `judging.py` is the way in."""
