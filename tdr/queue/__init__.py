"""Task files, locks, dependencies, schedules and budgets, and the workers that take a task to its end."""
