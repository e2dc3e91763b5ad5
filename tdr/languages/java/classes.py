"""Which source files a class may come from, and so which of them a build compiled."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from tdr.languages.java.syntax import classes_in
from tdr.languages.parts.runner import read_report

_SUFFIXES = (".java", ".kt", ".groovy", ".scala", ".class")
_NO_CLASS = ("package-info.java", "module-info.java")
_ONLY_DATA = {"resources", "it", "site", "javadoc"}  # folders under src/ whose Java no build compiles


class ClassFiles:
    """A tree's sources and compiled classes, as they are when this is made."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for folder, _, names in os.walk(root):
            for name in names:
                if name.endswith(_SUFFIXES):
                    self._by_name[name].append(Path(folder, name))

    def source_of(self, full_name: str, near: Path) -> Path | None:
        """Two modules may each have a class of one name."""
        files = [file for suffix in _SUFFIXES[:-1] for file in self.named(full_name, suffix)]
        return max(sorted(files), key=lambda file: _nearness(file, near), default=None)

    def named(self, full_name: str, suffix: str) -> list[Path]:
        parts = tuple(full_name.split("."))
        files = self._by_name.get(parts[-1] + suffix, [])
        return [file for file in files if file.with_suffix("").parts[-len(parts) :] == parts]


def never_compiled(paths: Iterable[str], before: ClassFiles) -> Iterator[str]:
    """Those of the Java files from which the build has made no class since `before`."""
    after = ClassFiles(before.root)
    for path in filter(_is_for_the_compiler, paths):
        file = before.root / path
        source = read_report(file)
        if source and not any(_has_made(file, name, before, after) for name in classes_in(file.stem, source)):
            yield path


def _is_for_the_compiler(path: str) -> bool:
    parts = PurePosixPath(path).parts
    below_src = parts[parts.index("src") + 1 :] if "src" in parts else ()
    return path.endswith(".java") and not path.endswith(_NO_CLASS) and _ONLY_DATA.isdisjoint(below_src[:2])


def _has_made(source: Path, name: str, before: ClassFiles, after: ClassFiles) -> bool:
    """A class comes from the nearest source of its name."""
    namesakes = [source, *before.named(name, ".java")]
    for made in set(after.named(name, ".class")).difference(before.named(name, ".class")):
        if _nearness(source, made) == max(_nearness(other, made) for other in namesakes):
            return True
    return False


def _nearness(file: Path, other: Path) -> int:
    return len(os.path.commonpath([file, other]))
