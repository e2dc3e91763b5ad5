from tdr.languages.parts.new_tests import DefinedTest
from tdr.languages.python.new_tests import listing


class PythonNewTests:
    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        return listing.defined_tests(source)
