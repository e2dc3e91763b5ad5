"""Reading the JavaScript tests that a change adds."""
