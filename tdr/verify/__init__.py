"""The verifier: judges a change by running it on rebuilt trees. It has no model in it."""

from tdr.languages.paths import is_test_path
from tdr.languages.results import TestResult, TestRun
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Reason, Verdict
from tdr.verify.gauntlet import verify
from tdr.verify.page import render
from tdr.verify.policy import Policy
from tdr.verify.runner import check_base, run_tests, settings_at, test_command

__all__ = [
    "Evidence",
    "LayerResult",
    "LayerStatus",
    "Policy",
    "Reason",
    "TestResult",
    "TestRun",
    "Verdict",
    "check_base",
    "is_test_path",
    "render",
    "run_tests",
    "settings_at",
    "test_command",
    "verify",
]
