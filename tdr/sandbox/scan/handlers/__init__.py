"""What the scan knows about programs beyond their rules: which files they change, and what they start or print.

programs.toml names a handler as "module.function". It takes a `ProgramCall`, flags what it finds, and gives the
program's output, or None if it knows nothing about that.
"""
