"""Evaluations: each case under each condition, some number of times, scored by answer keys that no role can see.

One go at one case under one condition is a trial. All the trials of one `tdr eval` are a run.
"""
