"""Copied into the sandbox and run by the project's interpreter: Python 3.9 or newer, with pytest and nothing of TDR."""
