"""Prompts are templates in `templates/`. One that uses an undefined name fails; it does not render as nothing."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2.sandbox

from tdr.digests import digest
from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.languages.identify import language_name
from tdr.redaction import conceal
from tdr.text import clip

FOLDER = Path(__file__).parent / "templates"


def template_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.j2"))


class _Compiled(dict[str, bytes]):
    """Compiled templates, shared by all jobs. Jinja checks each against its source before using it."""

    def set(self, key: str, value: bytes, timeout: int | None = None) -> None:
        self[key] = value


_compiled = _Compiled()


class Prompts:
    """`overrides` replace templates by name. `used` collects the hash of each template that was rendered."""

    def __init__(self, overrides: Mapping[str, str], used: dict[str, str]) -> None:
        def source(name: str) -> str:
            text = overrides.get(name) or read_text(FOLDER / f"{name}.j2")
            used[name] = digest(text)
            return text

        self._templates = jinja2.sandbox.SandboxedEnvironment(
            loader=jinja2.FunctionLoader(source),
            bytecode_cache=jinja2.MemcachedBytecodeCache(_compiled),  # type: ignore[arg-type]
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._templates.filters |= {"clip": clip, "fenced": fenced, "language_name": language_name}

    def render(self, name: str, /, **variables: Any) -> str:
        """Every prompt is made here, so this is where its secrets are concealed."""
        try:
            return conceal(self._templates.get_template(name).render(variables).strip())
        except jinja2.TemplateError as error:
            raise InputError(f'The prompt template "{name}" cannot be used: {error}.') from None


def fenced(text: str, language: str = "") -> str:
    """A block that nothing in the text can close."""
    longest = max((len(run[0]) for run in re.finditer("`{3,}", text)), default=2)
    fence = "`" * (longest + 1)
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"
