"""Mutation testing of the changed lines. `score` judges the trials that a language's engine makes."""
