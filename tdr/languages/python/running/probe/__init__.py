"""Runs inside the sandbox, under the project's interpreter (3.8 or newer), so it imports nothing of TDR's."""
