"""The small protocols that a language may implement, one a file."""
