"""Judging a repository whose projects lie in several folders."""
