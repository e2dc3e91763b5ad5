"""The verifier: judges a change by running it on rebuilt trees. It has no model in it."""

from tdr.verify.evidence import Evidence, Layer, LayerStatus, Reason, Verdict
from tdr.verify.gauntlet import verify
from tdr.verify.page import render
from tdr.verify.paths import is_test_path
from tdr.verify.policy import Policy
from tdr.verify.runner import check_base, run_tests, settings_at, test_command
from tdr.verify.runs import Case, Run

__all__ = [
    "Case",
    "Evidence",
    "Layer",
    "LayerStatus",
    "Policy",
    "Reason",
    "Run",
    "Verdict",
    "check_base",
    "is_test_path",
    "render",
    "run_tests",
    "settings_at",
    "test_command",
    "verify",
]
