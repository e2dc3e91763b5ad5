"""One function for each thing that a user does. The front doors call these, and show the typed views that they return.

A view's fields are the keys of `--json` and of the MCP results, so they are public: add to them, but rename none.
"""
