"""The verifier: judges a change by running it on rebuilt trees. It has no model in it.

Other packages use only the names here, and the `markdown` module.
"""

from tdr.findings import Mender
from tdr.languages.paths import is_test_path
from tdr.languages.results import TestResult, TestRun
from tdr.verify import markdown
from tdr.verify.details import ExcusedTest, MutantRecord
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Reason, Verdict
from tdr.verify.gauntlet import Watch, verify
from tdr.verify.page import Section, render
from tdr.verify.policy import Policy
from tdr.verify.runner import check_base, missing_package, run_tests, settings_at, test_command
from tdr.verify.single_checks import boundary_faults, dependencies_approved, verify_only

__all__ = [
    "Evidence",
    "ExcusedTest",
    "LayerResult",
    "LayerStatus",
    "Mender",
    "MutantRecord",
    "Policy",
    "Reason",
    "Section",
    "TestResult",
    "TestRun",
    "Verdict",
    "Watch",
    "boundary_faults",
    "check_base",
    "dependencies_approved",
    "is_test_path",
    "markdown",
    "missing_package",
    "render",
    "run_tests",
    "settings_at",
    "test_command",
    "verify",
    "verify_only",
]
