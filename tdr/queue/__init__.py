"""Task files, locks, dependencies, schedules, budgets and landing."""
