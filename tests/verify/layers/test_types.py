import pytest

from tdr.verify.context import NotApplicable
from tests.support.layers import changed, check, messages
from tests.support.repos import CALC

PYTHON = CALC | {"a.py": "def f(x: int) -> None: ...\n", "b.py": "from a import f\nold: int = ''\nf(1)\n"}
PYTHON_CHANGE = {"a.py": "def f(x: str) -> None: ...\n"}
TYPESCRIPT = {
    "package.json": "{}",
    "tsconfig.json": '{"compilerOptions": {"strict": true}}',
    "a.ts": "export function f(x: number) {}\n",
    "b.ts": "import { f } from './a';\nconst old: number = '';\nf(1);\n",
}


def test_it_does_not_apply_without_a_checker(tmp_path):
    with pytest.raises(NotApplicable):
        check("types", changed(tmp_path, PYTHON, PYTHON_CHANGE))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "change", "start"),
    [
        (PYTHON | {"mypy.ini": "[mypy]\n"}, PYTHON_CHANGE, "b.py:3: mypy"),
        (PYTHON | {"pyproject.toml": '[tool.mypy]\nstrict = true\nfiles = ["b.py"]\n'}, PYTHON_CHANGE, "b.py:3: mypy"),
        (PYTHON | {"pyrightconfig.json": "{}"}, PYTHON_CHANGE, "b.py:3: pyright"),
        (TYPESCRIPT, {"a.ts": "export function f(x: string) {}\n"}, "b.ts:3: tsc"),
    ],
)
def test_a_caller_that_the_change_breaks_is_new_and_an_old_error_is_not(tmp_path, base, change, start):
    report = check("types", changed(tmp_path, base, change))
    assert messages(report)[0].startswith(start)
    assert report.figures == {"new": 1, "old": 1}
