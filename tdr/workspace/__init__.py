"""TDR's git mirror of a repository, the disposable trees made from it, and how their edits become commits."""
