"""Running jobs on Temporal. The coordinator keeps all state; a worker has only what a job sends it."""
