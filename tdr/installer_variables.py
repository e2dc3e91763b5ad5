"""The variables that steer package installers, and so can hold a login or name a place to install from."""

# Of the installers that TDR runs itself.
_PREFIXES = ("uv_", "pip_", "poetry_", "pdm_", "pipenv_", "npm_config_", "pnpm_config_", "yarn_", "cargo_", "maven_")
# Of those that only a `setup` command runs.
_SETUP_PREFIXES = ("rustup_", "conda_", "mamba_", "bundle_", "corepack_", "bun_config_")


def is_for_own_installers(name: str) -> bool:
    """Whether an installer that TDR runs itself reads this variable."""
    return name.lower().startswith(_PREFIXES)


def is_for_any_installer(name: str) -> bool:
    """The same, for those and for the ones that a `setup` command may run."""
    lower = name.lower()
    return lower.startswith(_PREFIXES + _SETUP_PREFIXES) or lower == "goproxy"
