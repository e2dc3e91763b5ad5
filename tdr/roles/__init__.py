"""The planner, Reviewer, Executor and Auditor."""
