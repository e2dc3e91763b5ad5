"""Getting verified changes to the user: the merge queue, the branch that it lands on, merging and reverting."""

BRANCH = "tdr/accepted"
