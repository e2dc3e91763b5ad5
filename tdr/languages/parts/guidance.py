"""What the roles must know of a language: what their prompts say of it, and how to read what a model writes in it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Guidance:
    # Writing tests
    title: str  # the language's name, as people write it
    test_framework: str  # what a project with no tests yet can use
    test_path: str  # of a package's first test file, with `{name}` in it. Later ones follow the nearest test
    test_folder: Callable[[str], str] | None = None  # for the tests of a source file, if the language fixes that
    test_prefix: str = "test_"  # of a test's name
    capitalizes_tests: bool = False  # a test's name is written as `RejectsEmptyInput`
    capitalizes_files: bool = False  # and so is a file's
    reserved_words: tuple[str, ...] = ()  # in a file's name, these mean something to the compiler
    copies_collide: bool = False  # a file of tests does not compile under another name, or beside its copy
    advice: str = ""  # what else the writer of acceptance tests must know
    test_setup_file: str = ""  # configuration that a model may take for a test
    is_default: bool = False  # it is used for a repository with no code
    property_library: str = ""  # for property tests; in lower case, the name by which it is imported
    property_library_is_standard: bool = False  # no manifest lists that library

    # Dependencies in a SPEC
    package_prefix: str = ""  # marks one as this language's, as in `PREFIX:NAME`. With none, TDR cannot install one
    version_mark: str = "=="  # stands between its name and an exact version

    # Reading a failed test
    mistakes: tuple[str, ...] = ()  # exceptions which, raised in a test, show that it is badly written
    mistake_messages: tuple[str, ...] = ()  # the same for a runner's messages, as regular expressions
    missing_code: tuple[str, ...] = ()  # exceptions from loading a test of code that is not written yet
    missing_messages: tuple[str, ...] = ()  # regular expressions for the same. Their one group is the missing name
    ids_name_the_file: bool = False  # a test's id always starts with the file that defines it

    # Reading prose and replies
    programs: tuple[str, ...] = ()  # a line that starts with one of these is a command
    product_names: tuple[str, ...] = ()  # regular expressions for words that only look like its files
    long_string_quote: str = ""  # opens and closes a string that may hold lines of Markdown
    import_words: tuple[str, ...] = ()  # these start a line that imports a module
    installed_folders: tuple[str, ...] = ()  # hold other people's packages, and are not searched

    def test_name(self, scenario: str) -> str:
        """That of the test for a scenario such as `rejects_empty_input`."""
        return self.test_prefix + (_capitalized(scenario) if self.capitalizes_tests else scenario)

    def test_file(self, subject: str) -> str:
        """The path of a new file of tests for a subject such as `empty_input`."""
        name = "_".join(word for word in subject.split("_") if word not in self.reserved_words) or "acceptance"
        if self.capitalizes_files:
            name = _capitalized(name if name[0].isalpha() else f"case_{name}")
        return self.test_path.format(name=name)


def _capitalized(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in name.split("_"))
