"""What is left of a pom.xml without the words that only describe the project."""

from xml.etree import ElementTree

from tdr.languages.parts.descriptions import Descriptions

_TAGS = (
    *("name", "description", "url", "inceptionYear", "organization", "licenses", "developers", "contributors"),
    *("mailingLists", "scm", "issueManagement", "ciManagement"),
)


def _pom(text: str) -> object:
    """The version of its parent, like that of a dependency, says what is installed."""
    try:
        project = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    for child in list(project):
        tag = child.tag.rpartition("}")[2]
        if tag == "version":
            child.text = ""
        elif tag in _TAGS:
            project.remove(child)
    return ElementTree.canonicalize(ElementTree.tostring(project), strip_text=True)


DESCRIPTIONS: Descriptions = {"pom.xml": _pom}
