"""Reading Maven's XML files."""

from contextlib import suppress
from xml.etree.ElementTree import Element, SubElement
from xml.parsers import expat


def read_xml(text: str) -> Element:
    """An element that holds the file's root, as far as the file is XML. Tags have no namespace."""
    open_elements = [Element("file")]

    def start(tag: str, _attributes: object) -> None:
        open_elements.append(SubElement(open_elements[-1], tag))

    def add_text(part: str) -> None:
        open_elements[-1].text = (open_elements[-1].text or "") + part

    parser = expat.ParserCreate()
    parser.UseForeignDTD(True)  # passes over HTML's entities, such as &oslash;, which Maven allows. It loads nothing
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _tag: open_elements.pop()
    parser.CharacterDataHandler = add_text
    with suppress(expat.ExpatError):
        parser.Parse(text.lstrip(), True)
    return open_elements[0]


def texts_at(element: Element, *paths: str) -> list[str]:
    return [(found.text or "").strip() for path in paths for found in element.iterfind(path)]


def repository_urls(element: Element) -> list[str]:
    return texts_at(element, ".//repository/url", ".//pluginRepository/url", ".//mirror/url")
