"""A function for each command, named as the command is. Its docstring is its help, and its page in the manual."""
