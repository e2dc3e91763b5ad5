"""The part of a language that says which folders of a repository are projects."""

from collections.abc import Iterable, Mapping

from tdr.languages.environments.tables import TextFiles


class ProjectRoots:
    """As it is, each folder with one of the `markers` is a project of its own.

    A method's `folder` holds the `markers` and `reads` in and below one folder, by their paths from there.
    A dependency that some file spells as a path, such as `../lib`, is found in any language, and needs no method.
    """

    markers: tuple[str, ...] = ()  # globs of the names of files that a project, or a workspace, has at its root
    reads: tuple[str, ...] = ()  # the same for further files there that the methods look at
    needs_tests = False  # markers also lie where nothing is tested, so only files of tests show that a suite is there
    # Where one project can import another's modules by their names without declaring it:
    import_roots: tuple[str, ...] = ()  # the folders of a project at which those names start
    import_line: str = ""  # for `git grep -E`: the lines to give to `imported`

    def imported(self, line: str) -> Iterable[str]:
        """The modules that such a line imports, as paths with no suffix."""
        return ()

    def is_root(self, folder: TextFiles) -> bool:
        """Whether the marker that this folder has is a project's."""
        return True

    def includes(self, folder: TextFiles, inner: str) -> bool:
        """Whether a marked folder below this one, such as "crates/core", is a member of its workspace."""
        return False

    def uses(self, folder: TextFiles, others: Mapping[str, TextFiles]) -> Iterable[str]:
        """Those of the language's other projects that this one depends on by name. Their keys are such as "../lib"."""
        return ()
