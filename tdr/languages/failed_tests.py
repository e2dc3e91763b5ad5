"""Reading the failure of a test that a model wrote: is the code at fault or missing, or is the test badly written?"""

import re
from collections.abc import Collection, Mapping

from tdr.encoding import encode
from tdr.languages.guidance import all_guidance, guidance_for_file
from tdr.languages.identify import language_of
from tdr.languages.parts.guidance import Guidance
from tdr.languages.paths import role_of
from tdr.languages.results import Cause, TestResult
from tdr.languages.shared.mutation.trials import NOT_COMPILED


def is_mistake(case: TestResult) -> bool:
    """Whether a test fails because of how it is written. The same error in the code under test is a real fault."""
    for guidance in _guidance_for(case):
        if any(re.search(message, case.message) for message in guidance.mistake_messages):
            return True
        if case.exception in guidance.mistakes and not _raised_in_source(case) and not _missing_names(case):
            return True
    return False


def cannot_load(error: TestResult) -> bool:
    """Whether a file failed to load for another reason than that the code it tests is missing or at fault."""
    if error.exception in ("", NOT_COMPILED) or _raised_in_source(error):
        return False
    if error.cause in (Cause.MISSING_MODULE, Cause.MISSING_NAME) or _missing_names(error):
        return False
    return not any(error.exception in guidance.missing_code for guidance in _guidance_for(error))


def does_not_compile(case: TestResult) -> bool:
    return case.exception == NOT_COMPILED


def may_be_a_slip(case: TestResult, known: Collection[str]) -> bool:
    """Whether it misses a name that is not `known`, or does not compile though it misses none.

    A compiler says the same of a misspelt name as of one that is yet to be written.
    """
    names = _missing_names(case)
    if not names:
        return does_not_compile(case) and not _raised_in_source(case)
    return any(name and name not in known for name in names)


def functions_defined(files: Mapping[str, str]) -> set[str]:
    """Their names. A helper that does not compile is left out of a run, and then its callers miss it."""
    names: set[str] = set()
    for path, text in files.items():
        language = language_of(path)
        if language and language.syntax:
            names.update(each.name.rpartition("::")[2] for each in language.syntax.functions(path, encode(text)))
    return names


def _missing_names(case: TestResult) -> list[str]:
    """One is empty where the message says only that something is missing."""
    patterns = [pattern for guidance in _guidance_for(case) for pattern in guidance.missing_messages]
    return [name for pattern in patterns for name in re.findall(pattern, case.message)]


def _guidance_for(case: TestResult) -> list[Guidance]:
    """Every language's, if the runner does not say where the test is."""
    own = guidance_for_file(case.file)
    return [own] if own else all_guidance()


def _raised_in_source(case: TestResult) -> bool:
    return bool(case.raised_in) and role_of(case.raised_in) == "source"
