"""This folder is copied into the sandbox and run by the project's own Python, 3.9 or later. It cannot import TDR."""
