"""Reading JUnit XML."""

from collections.abc import Callable

from tdr.text import clip
from tdr.verify.runs import Case, Outcome

_OUTCOMES: dict[str, Outcome] = {"failure": "failed", "error": "error", "skipped": "skipped"}


def read_junit(data: bytes, is_file: Callable[[str], bool] = lambda path: False) -> dict[str, Case]:
    """Each test by id. `is_file` says which paths the tree has. ValueError if the report is unreadable or partial."""
    from xml.etree import ElementTree

    try:
        root = ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(f"it is not XML ({error})") from None
    if root.tag not in ("testsuites", "testsuite"):
        raise ValueError(f"it is not JUnit XML, but <{root.tag}>")
    tests: dict[str, Case] = {}
    for case in root.iter("testcase"):
        group = case.get("classname", "")
        guesses = [case.get("file", ""), group, *_module_files(group)]
        file = next((guess for guess in guesses if guess and is_file(guess)), "")
        name = test = "::".join(dict.fromkeys(filter(None, [file, group, case.get("name", "")])))
        twins = 1
        while test in tests:
            twins += 1
            test = f"{name}[{twins}]"
        mark = next((child for child in case if child.tag in _OUTCOMES), None)
        if mark is None:
            tests[test] = Case("passed", file)
        else:
            message = clip((mark.get("message") or mark.text or "").strip(), 1500)
            tests[test] = Case(_OUTCOMES[mark.tag], file, message, mark.get("type", ""))
    return tests


def _module_files(group: str) -> list[str]:
    """The files that a dotted class name may stand for."""
    parts = group.split(".")
    stems = ["/".join(parts[:n]) for n in range(len(parts), 0, -1)]
    return [f"{root}{stem}{end}" for stem in stems for root, end in (("", ".py"), ("src/test/java/", ".java"))]
