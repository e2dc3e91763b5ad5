"""What a task asks for, as far as that decides whether work on it is still good."""

import json

from tdr.digests import digest
from tdr.roles.planner_rules import rate
from tdr.task import Flow, Kind, TaskFile


def flow_of(task: TaskFile) -> Flow:
    """The flow that was chosen. Otherwise `advanced` if a planner recommended that, or else the rules' rating."""
    if task.flow:
        return task.flow
    if task.advanced_is_recommended:
        return Flow.ADVANCED
    return rate(task.text).flow


def definition_hash(task: TaskFile) -> str:
    """A hash of what the task asks for. Limits and permissions are no part of it, so changing them keeps the work.

    Checkpoints store it: if its value changes, every task that has begun is paid for again.
    """
    written = task.as_written or task
    asked = (written.text, flow_of(task), written.subtasks, task.test_files, task.test_names)
    return digest(json.dumps(asked, default=vars))


def kind_of(task: TaskFile) -> Kind:
    """The kind that was chosen, or else the rules' guess.

    A task that brings tests is defined by them, so a guess that would forbid what they ask is not made.
    """
    if task.kind:
        return task.kind
    guess = rate(task.text).kind
    brings_tests = task.test_files or task.test_names
    if brings_tests and guess not in (Kind.FEATURE, Kind.FIX):
        return Kind.CHORE
    return guess
