"""The verifier: judges a change by running it on rebuilt trees. It has no model in it.

Other packages use only the names here, and the `markdown` module.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from tdr.findings import Mender
from tdr.languages.results import TestResult, TestRun
from tdr.verify.details import ExcusedTest, MutantRecord
from tdr.verify.evidence import Evidence, LayerResult, LayerStatus, Reason, Verdict
from tdr.verify.page import Section, render
from tdr.verify.policy import Policy

if TYPE_CHECKING:
    from tdr.languages.paths import is_test_path
    from tdr.verify.gauntlet import verify
    from tdr.verify.one_commit import check_base, check_projects, missing_package, run_tests, settings_at, test_command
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
    "boundary_faults",
    "check_base",
    "check_projects",
    "dependencies_approved",
    "is_test_path",
    "missing_package",
    "render",
    "run_tests",
    "settings_at",
    "test_command",
    "verify",
    "verify_only",
]

# These load the languages and the layers, which a command that only reads evidence should not wait for.
_LOADED_ON_USE = {
    "tdr.languages.paths": ("is_test_path",),
    "tdr.verify.gauntlet": ("verify",),
    "tdr.verify.one_commit": (
        "check_base",
        "check_projects",
        "missing_package",
        "run_tests",
        "settings_at",
        "test_command",
    ),
    "tdr.verify.single_checks": ("boundary_faults", "dependencies_approved", "verify_only"),
}

if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        for module, names in _LOADED_ON_USE.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
