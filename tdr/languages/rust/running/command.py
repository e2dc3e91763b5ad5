"""Reading a `test` setting that only calls `cargo test`."""

import shlex

_FLAGS = ("--all-features", "--no-default-features", "--release")
_WITHOUT_EFFECT = ("--workspace", "--all", "--offline", "--locked", "--frozen", "--no-fail-fast", "-q", "--quiet")
_FEATURES = ("--features", "-F")
_SHELL = set("$`;&|<>(){}*?\n")


def options_of(command: str) -> tuple[str, ...] | None:
    """Those that choose how the tests are built. None if the command does anything else."""
    try:
        words = shlex.split(command.replace("--features=", "--features "))
    except ValueError:
        return None
    if words[:2] != ["cargo", "test"] or not _SHELL.isdisjoint(command):
        return None
    options = []
    rest = iter(words[2:])
    for word in rest:
        if word in _FEATURES:
            options.append(f"--features={next(rest, '')}")
        elif word in _FLAGS:
            options.append(word)
        elif word not in _WITHOUT_EFFECT:
            return None
    return tuple(options)
