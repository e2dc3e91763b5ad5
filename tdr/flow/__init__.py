"""One task's way, from its file to a verified commit. Start at `loop.run_job`."""
