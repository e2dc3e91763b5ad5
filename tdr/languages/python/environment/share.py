"""Python's share of a test environment."""

from tdr.languages.environments.environment import Environment


def python_in(environment: Environment) -> Environment:
    """Has `interpreter`, `versions`, `borrowed` and `is_users`."""
    return environment
