"""Mutation testing of JavaScript and TypeScript."""
