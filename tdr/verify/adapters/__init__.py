"""One module a language. `base` says what each must do."""

# The first whose `detect` answers runs the tests.
LANGUAGES = ("command", "node", "python")
