"""What a commit's manifests declare, read without running any of its code."""

import configparser
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from tdr.documents import Json, parse_json
from tdr.errors import InputError
from tdr.languages.environments.tables import strings, table, tables, toml
from tdr.languages.environments.version_ranges import alternatives
from tdr.languages.python.environment.versions import canonical

MANIFEST = re.compile(
    r"(?!(.*/)?(docs?|examples?|fixtures|node_modules|vendor|\.[^/]+)/)(([^/]+/){0,3}(pyproject\.toml|setup\.(py|cfg)|"
    r"package\.json|[^/]*(requirements|constraints)[^/]*\.(txt|in|pip))|requirements/[^/]+\.(txt|in|pip)|"
    r"tox\.(ini|toml)|Pipfile|(uv|poetry|pdm|Pipfile|yarn|bun|Cargo)\.lockb?|(uv|poetry|pdm|bunfig)\.toml|"
    r"(package-lock|npm-shrinkwrap)\.json|pnpm-(lock|workspace)\.yaml|go\.(mod|sum)|Cargo\.toml|Gemfile(\.lock)?|"
    r"pom\.xml|\.npmrc|\.yarnrc(\.yml)?|\.python-version)"
)
NPM_TABLES = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
_FOR_TESTS = re.compile(r"(.*[-_./])?(tests?|testing|pytest|ci)([-_.].*)?", re.IGNORECASE)
_FOR_WORK = re.compile(r"(.*[-_./])?(dev|devel|develop|development|local|default|lint|typing)([-_.].*)?", re.IGNORECASE)
_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[ =]*(.+)")
_SELF = re.compile(r"(?:(?:-e|--editable)[ =]*)?(?:file:)?\./?(?:\[(.*)\])?")
_OPTION = re.compile(r"-[if]|--(?!editable|requirement|constraint)")
_INDEX_OPTION = re.compile(r"(?:--[\w-]*index-url|--find-links|(?<![\w-])-[if])[ =]\S+", re.ASCII)
_SOURCE_FOLDER = re.compile(
    r"""(?:package[-_]dir\s*=\s*\{?\s*(?:""|'')?\s*[:=]|\b(?:where|from|python-source|module-root)\s*=\s*\[?)"""
    r"""\s*["']?(\w[\w./-]*)"""
)
_PIPFILE_SETTINGS = ("source", "requires", "scripts", "pipenv", "packages")


@dataclass(frozen=True)
class Group:
    """Packages that can be installed beside the required ones."""

    name: str
    kind: Literal["extra", "group", "file"]  # the project's tool knows the first two by name
    lines: list[str]


@dataclass(frozen=True)
class Needs:
    """Lines of a requirements file. An optional one may be left out, but no other version may take its place."""

    required: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # such as --index-url


@dataclass(frozen=True)
class Manifests:
    contents: Mapping[str, bytes]

    def text(self, path: str) -> str:
        return self.contents.get(path, b"").decode("utf-8-sig", errors="replace")

    def toml(self, path: str) -> Json:
        return toml(self.text(path))

    def package_json(self, path: str = "package.json") -> Json:
        with suppress(InputError):
            return table(parse_json(self.text(path), path))
        return {}

    def _ini(self, path: str, section: str) -> dict[str, list[str]]:
        parser = configparser.RawConfigParser(strict=False, inline_comment_prefixes=("#",))
        with suppress(configparser.Error):
            parser.read_string(self.text(path))
            return {key: list(filter(None, value.splitlines())) for key, value in parser.items(section)}
        return {}

    @cached_property
    def pyproject(self) -> Json:
        return self.toml("pyproject.toml")

    def tool(self, *keys: str) -> Json:
        return table(self.pyproject, "tool", *keys)

    @cached_property
    def project(self) -> Json:
        """The `[project]` table, or Poetry's in that shape."""
        poetry = self.tool("poetry")
        older: Json = {key: poetry[key] for key in ("name", "version", "scripts") if key in poetry}
        older |= {"dependencies": _lines(poetry.get("dependencies")), "entry-points": table(poetry, "plugins")}
        older["optional-dependencies"] = table(poetry, "extras")
        return older | table(self.pyproject, "project")

    @property
    def name(self) -> str:
        return canonical(str(self.project.get("name", "")))

    @property
    def python(self) -> str:
        """The range of Python versions that the project allows."""
        pipenv = table(self.toml("Pipfile"), "requires")
        literal = re.search(r"""python_requires *= *["']([^"']+)["'] *[,)\n]""", self.text("setup.py"))
        return str(
            self.project.get("requires-python")
            or self.tool("poetry", "dependencies").get("python")
            or "".join(self._ini("setup.cfg", "options").get("python_requires", []))
            or (literal and literal[1])
            or pipenv.get("python_full_version")
            or pipenv.get("python_version", "")
        )

    @property
    def needs_build(self) -> bool:
        """Whether only the build backend knows the metadata, or makes files that the code imports."""
        code = re.search(r"maturin|mesonpy|scikit.build|build\.(\S+\.)?hooks|ext-modules", self.text("pyproject.toml"))
        packaged = "setup.py" in self.contents or "name" in self._ini("setup.cfg", "metadata")
        return bool(packaged or code or self.project.get("dynamic"))

    @cached_property
    def members(self) -> dict[str, str]:
        """The folders of other projects in this repository that the root's manifest names, by package name."""
        found, uv = {}, self.tool("uv", "workspace")
        patterns = [re.escape(p.strip("./")).replace(r"\*", "[^/]*") for p in strings(uv.get("members"))]
        paths = re.findall(r"""\bpath\s*=\s*["'](?:\./)?([^"']+?)/?["']""", self.text("pyproject.toml"))
        for folder in (posixpath.dirname(path) for path in self.contents if path.endswith("/pyproject.toml")):
            if folder in paths or any(re.fullmatch(pattern, folder) for pattern in patterns):
                found[self._member(folder).name] = folder
        return found

    def _member(self, folder: str) -> "Manifests":
        return Manifests({"pyproject.toml": self.contents[f"{folder}/pyproject.toml"]})

    @property
    def build_settings(self) -> str:
        return "\n".join(map(self.text, ("pyproject.toml", "setup.cfg", "setup.py")))

    @cached_property
    def roots(self) -> list[str]:
        """Folders besides `src` and the root that hold importable code."""
        named = _SOURCE_FOLDER.findall(self.build_settings)
        return [*named, *(root for folder in self.members.values() for root in (f"{folder}/src", folder))]

    @cached_property
    def bound(self) -> Json:
        """The packages that a tool's table ties to an index, a path or a URL, each with its entry."""
        found = {canonical(name): entry for name, entry in self.tool("uv", "sources").items()}
        for rows in [
            self.tool("poetry", "dependencies"),
            table(self.toml("Pipfile"), "packages"),
            *self._tables.values(),
        ]:
            for name, value in rows.items():
                for entry in tables(value) or [table(value)]:
                    if entry.keys() & {"source", "index", "git", "path", "url", "file"}:
                        found[canonical(name)] = entry
        return found

    def included(self) -> set[str]:
        """The files that requirement files and tox name with -r or -c."""
        lines = [("", line) for line in self._tox()]
        for path in self.contents:
            if path.endswith((".txt", ".in", ".pip")):
                lines += [(posixpath.dirname(path), line) for line in self._file_lines(path)]
        named = ((folder, _INCLUDE.fullmatch(line)) for folder, line in lines)
        return {posixpath.normpath(posixpath.join(folder, found[2])) for folder, found in named if found}

    def groups(self, built: list[str] | None = None) -> list[Group]:
        """Each of them, with included files and the project's own extras written out."""
        extras = self._extras(built)
        found = [Group(name, "extra", lines) for name, lines in extras.items()]
        found += self._tool_groups()
        for folder in self.members.values():
            found += self._member(folder)._tool_groups() if self.tool("uv", "workspace") else []
        for path in self.contents:
            compiled = path.endswith(".in") and f"{path[:-3]}.txt" in self.contents
            if "requirements" in path and not compiled:
                found.append(Group(path, "file", [f"-r {path}"]))
        found.append(Group("tox", "file", self._tox()))
        return [Group(group.name, group.kind, list(self._expand(group.lines, extras, set()))) for group in found]

    def picked(self, built: list[str] | None = None) -> list[Group]:
        """The groups that are for tests and development, going by their names."""
        groups = [
            g
            for g in self.groups(built)
            if g.kind != "file" or not re.search(r"(?<![a-z])(min|old|lowest|doc)", g.name)
        ]
        for_tests = [group for group in groups if _FOR_TESTS.fullmatch(group.name)]
        usual = strings(self.tool("uv").get("default-groups"))
        for_work = [group for group in groups if _FOR_WORK.fullmatch(group.name) or group.name in usual]
        tox = [group for group in groups if group.name == "tox" and group.kind == "file"]
        return (for_tests or tox) + [group for group in for_work if group not in for_tests]

    def needs(self, built: list[str] | None, also: Collection[str] = ()) -> Needs:
        """`built` is the Requires-Dist of the project's metadata, where a build gave it.

        `also` names packages to take from whichever group declares them.
        """
        extras = self._extras(built)
        mains = ("requirements.txt", "requirements/base.txt", "requirements.in")
        listed = [f"-r {path}" for path in mains if path in self.contents][:1]
        listed = list(self._expand(listed, extras, set()))
        required = list(self._expand(self._required(built), extras, set()))
        optional = [line for group in self.picked(built) for line in group.lines]
        if required or self.name or built:  # beside declared dependencies, such a file is often a developer's own
            optional = listed + optional
        else:
            required = listed
        for name in sorted(set(also).difference(map(canonical, required + optional))):
            for group in self.declaring(name, built)[:1]:
                optional += [
                    line for line in group.lines if canonical(line) == name or line.startswith(("-c", "--", "-i", "-f"))
                ]
        return _sorted_out(required, optional)

    def declaring(self, name: str, built: list[str] | None = None) -> list[Group]:
        """The groups that name a package, the smallest first."""
        found = [group for group in self.groups(built) if name in map(canonical, group.lines)]
        return sorted(found, key=lambda group: (group.kind == "file", len(group.lines)))

    def declared(self, built: list[str] | None = None) -> list[str]:
        """Every requirement that the project names for itself or its work, in any extra, group or file."""
        lines = list(self._expand(self._required(built), {}, set()))
        lines += [line for group in self.groups(built) for line in group.lines]
        return [line for line in lines if line[:1].isalnum()]

    def _required(self, built: list[str] | None) -> list[str]:
        lines = strings(self.project.get("dependencies"))
        lines = lines or self._ini("setup.cfg", "options").get("install_requires", [])
        if built is not None:
            lines = _split_extras(built)[""]
        lines = lines + _lines(self.toml("Pipfile").get("packages"))
        for folder in self.members.values():
            lines += self._member(folder)._required(None)
        return lines

    def _extras(self, built: list[str] | None) -> dict[str, list[str]]:
        if built is not None:
            return {name: lines for name, lines in _split_extras(built).items() if name}
        found = self._ini("setup.cfg", "options.extras_require") | table(self.project, "optional-dependencies")
        return {canonical(name): strings(lines) for name, lines in found.items()}

    @cached_property
    def _tables(self) -> dict[str, Json]:
        """Poetry's and Pipenv's groups, which are tables of names."""
        found = {name: self.tool("poetry", "group", name, "dependencies") for name in self.tool("poetry", "group")}
        if self.tool("poetry", "dev-dependencies"):
            found["dev"] = found.get("dev", {}) | self.tool("poetry", "dev-dependencies")
        pipfile = self.toml("Pipfile")
        return found | {name: table(pipfile, name) for name in pipfile if name not in _PIPFILE_SETTINGS}

    def _tool_groups(self) -> Iterator[Group]:
        for name in table(self.pyproject, "dependency-groups"):
            yield Group(name, "group", self._group(name, ()))
        for name, lines in self.tool("pdm", "dev-dependencies").items():
            yield Group(name, "group", strings(lines))
        for name, rows in self._tables.items():
            yield Group(name, "group", _lines(rows))
        if "dev-dependencies" in self.tool("uv"):
            yield Group("dev", "group", strings(self.tool("uv")["dev-dependencies"]))
        for name in self.tool("hatch", "envs"):
            hatch = self.tool("hatch", "envs", name)
            yield Group(name, "file", strings(hatch.get("dependencies")) + strings(hatch.get("extra-dependencies")))

    def _group(self, name: str, above: tuple[str, ...]) -> list[str]:
        items = table(self.pyproject, "dependency-groups").get(name) if name not in above else None
        included = [str(item.get("include-group")) for item in tables(items)]
        return strings(items) + [line for other in included for line in self._group(other, (*above, name))]

    def _tox(self) -> list[str]:
        tox = table(self.toml("tox.toml"), "env_run_base") or self.tool("tox", "env_run_base")
        tox = tox or self._ini("tox.ini", "testenv") or self._ini("setup.cfg", "testenv")
        lines = [re.sub(r"\{tox_?(inidir|root)\}/", "", line) for line in strings(tox.get("deps"))]
        lines += [f".[{extra}]" for extra in strings(tox.get("extras"))]
        return [line for line in lines if not re.search(r"\{|:\s", line)]  # not those for one factor only

    def _file_lines(self, path: str) -> list[str]:
        lines = re.sub(r"\\\r?\n", " ", self.text(path)).splitlines()
        words = (re.sub(r"(^|\s)#.*", "", line).split() for line in lines)
        return [" ".join(line) for line in words if line]

    def _expand(self, lines: list[str], extras: Json, seen: set[str], at: str = "") -> Iterator[str]:
        """Follow included files and the project's own extras. Its own packages are never asked of an index.

        A line of a constraints file comes with "-c " before it.
        """
        for line in filter(None, map(str.strip, lines)):
            include = _INCLUDE.fullmatch(line)
            if include:
                yield from self._include(include[2], "-r" in include[1], extras, seen, at)
            elif _SELF.fullmatch(line) or (self.name and canonical(line) == self.name):
                for extra in map(canonical, "".join(re.findall(r"\[(.*?)\]", line)[:1]).split(",")):
                    if extra not in seen:
                        yield from self._expand(extras.get(extra, []), extras, seen | {extra})
            elif canonical(line) not in self.members:
                yield _from_root(line, at)

    def _include(self, name: str, installs: bool, extras: Json, seen: set[str], at: str) -> Iterator[str]:
        path = name if "://" in name else posixpath.normpath(posixpath.join(at, name))
        if b"\0" in self.contents.get(path, b"\0"):  # a URL, absent, or UTF-16: uv reads it, or says why not
            yield f"--requirement {path}" if installs else f"--constraint {path}"
            yield from _INDEX_OPTION.findall(self.text(path).replace("\0", ""))
        elif path not in seen:
            for line in self._expand(self._file_lines(path), extras, seen | {path}, posixpath.dirname(path)):
                yield line if installs or line.startswith("-") else f"-c {line}"


def _from_root(line: str, at: str) -> str:
    """pip looks for a --find-links folder beside the file that names it, and then in the current folder."""
    links = re.fullmatch(r"(?:-f|--find-links)[ =]*([^\s:$/][^\s:]*)", line)
    return f"--find-links {links[1]} --beside {at}" if links and at else line


def _sorted_out(required: list[str], optional: list[str]) -> Needs:
    needs = Needs()
    for line in dict.fromkeys(required + optional):
        if line.startswith("-c "):
            needs.constraints.append(line.removeprefix("-c "))
        elif _OPTION.match(line):
            needs.options.append(line)
        elif line in required or line.startswith("--constraint"):
            needs.required.append(line)
        else:
            needs.optional.append(line)
    return needs


def _split_extras(lines: list[str]) -> dict[str, list[str]]:
    """Requires-Dist lines by their extra; the required ones are under ""."""
    extras: dict[str, list[str]] = {"": []}
    for line in lines:
        extra = re.search(r"""extra *== *["'](.+?)["']""", line)
        always = line.replace(extra[0], "python_version > '0'") if extra else line
        group = extras.setdefault(canonical(extra[1]) if extra else "", [])
        group.append(always.removesuffix("; python_version > '0'"))
    return extras


def _lines(rows: Any) -> list[str]:
    """A table of Poetry's or Pipenv's as requirement lines, to compare with what is installed. Never to install."""
    lines = []
    for name, value in table(rows).items():
        entry = {"version": value} if isinstance(value, str) else table(value)
        if name == "python" or entry.get("optional") or entry.get("path") in (".", "./"):
            continue
        markers = [f"({entry['markers']})"] if entry.get("markers") else []
        markers += [f"sys_platform == '{entry['platform']}'"] if entry.get("platform") else []
        for operator, version in re.findall(r"([<>=!~]+)([^,]+)", _one_range(entry.get("python", ""))):
            markers.append(f"python_version {operator} '{version}'")
        lines.append(f"{name}{_one_range(entry.get('version', ''))}; {' and '.join(markers)}".strip("; "))
    return lines


def _one_range(text: object) -> str:
    found = alternatives(str(text)) or []
    return found[0] if len(found) == 1 else ""
