"""Mutation for any language that has a tree-sitter grammar and a test runner."""
