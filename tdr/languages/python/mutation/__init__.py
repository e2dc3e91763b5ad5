"""Mutation testing of Python."""
