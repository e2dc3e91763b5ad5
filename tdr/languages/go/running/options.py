"""The options of a `test` setting that only calls `go test`."""

import shlex
from dataclasses import dataclass

_FOR_BUILDING = ("-race", "-tags", "-trimpath", "-mod")
_FOR_RUNNING = ("-short", "-p", "-parallel")
_SET_BY_TDR = ("-v", "-count", "-cover", "-timeout", "-failfast", "-json")
_WITH_A_VALUE = ("-tags", "-mod", "-p", "-parallel", "-count", "-timeout")


@dataclass(frozen=True)
class GoOptions:
    building: tuple[str, ...] = ()
    running: tuple[str, ...] = ()


def options_of(command: str) -> GoOptions | None:
    """None unless it tests `./...`, with options that are known."""
    try:
        words = shlex.split(command)
    except ValueError:
        return None
    if words[:2] != ["go", "test"] or "./..." not in words or "$" in command:
        return None
    options = _with_values([word for word in words[2:] if word != "./..."])
    if not set(options).issubset(_FOR_BUILDING + _FOR_RUNNING + _SET_BY_TDR):
        return None
    return GoOptions(
        building=tuple(option for name, option in options.items() if name in _FOR_BUILDING),
        running=tuple(option for name, option in options.items() if name in _FOR_RUNNING),
    )


def _with_values(words: list[str]) -> dict[str, str]:
    """Each option as one word, by its name."""
    options = {}
    remaining = iter(words)
    for word in remaining:
        options[word.partition("=")[0]] = f"{word}={next(remaining, '')}" if word in _WITH_A_VALUE else word
    return options
