"""Where code runs: the git mirror and its trees, test environments, the sandbox and the command scan."""
