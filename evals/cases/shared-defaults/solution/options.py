from copy import deepcopy

DEFAULTS = {"retries": 3, "log": {"level": "info", "files": []}}


def load(overrides):
    options = deepcopy(DEFAULTS)
    for name, value in overrides.items():
        if isinstance(value, dict):
            options[name].update(value)
        else:
            options[name] = value
    return options
