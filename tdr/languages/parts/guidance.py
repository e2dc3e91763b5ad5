"""What the roles must know of a language: what their prompts say of it, and how to read what a model writes in it."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Guidance:
    # Writing tests
    title: str  # the language's name, as people write it
    test_framework: str  # what a project with no tests yet can use
    test_path: str  # of a new test file, with `{name}` in it; empty if it goes beside the project's first test
    test_setup_file: str = ""  # configuration that a model may take for a test
    is_default: bool = False  # it is used for a repository with no code
    property_library: str = ""  # for property tests; in lower case, the name by which it is imported
    property_library_is_standard: bool = False  # it comes with the language, and no manifest names it
    package_prefix: str = ""  # marks a dependency in a SPEC as this language's, as in `PREFIX:NAME`

    # Reading a failed test
    mistakes: tuple[str, ...] = ()  # exceptions which, raised in a test, show that it is badly written
    mistake_messages: tuple[str, ...] = ()  # the same for a runner's messages, as regular expressions
    missing_code: tuple[str, ...] = ()  # exceptions from loading a test of code that is not written yet
    ids_name_the_file: bool = False  # a test's id always starts with the file that defines it

    # Reading prose and replies
    programs: tuple[str, ...] = ()  # a line that starts with one of these is a command
    product_names: tuple[str, ...] = ()  # regular expressions for words that only look like its files
    long_string_quote: str = ""  # opens and closes a string that may hold lines of Markdown
    import_words: tuple[str, ...] = ()  # these start a line that imports a module
    installed_folders: tuple[str, ...] = ()  # hold other people's packages, and are not searched
