from tdr.languages.javascript.new_tests import listing
from tdr.languages.parts.new_tests import DefinedTest


class JavaScriptNewTests:
    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        return listing.defined_tests(path, source)
