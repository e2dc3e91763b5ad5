"""Workspaces of npm, pnpm and Yarn: their members, which of them to test, and what must be built first."""
