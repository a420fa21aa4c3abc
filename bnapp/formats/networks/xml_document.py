"""XML parsing for XMLBIF and XDSL, with line numbers and without entities."""

from itertools import count
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from bnapp.formats.syntax import build_line_error, format_excerpt

XML_COMMENT = "<!-- {} -->\n"
XML_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'


class XmlDocument:
    """An element tree with lower-case tags. An element's location is its document-order index."""

    def __init__(self, text: str) -> None:
        self._content = text.lstrip()
        self._line_offset = text.count("\n", 0, len(text) - len(self._content))
        builder, parser = TreeBuilder(), expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
        parser.CharacterDataHandler = builder.data
        self._run_parser(parser)
        self.root = builder.close()
        self.locations = dict(zip(self.root.iter(), count(), strict=False))
        for element in self.locations:
            element.tag = element.tag.lower()

    def get_line(self, location: int) -> int:
        """Find a line number by parsing the text again, since only errors need one."""
        parser, lines = expat.ParserCreate(), []
        parser.StartElementHandler = lambda *_: lines.append(parser.CurrentLineNumber)
        self._run_parser(parser)
        return lines[location] + self._line_offset

    def get_child_text(self, element: Element, tag: str) -> tuple[str, int]:
        """Return the text and location of the child `tag`. The text is "" if it is absent."""
        if (child := element.find(tag)) is None:
            return "", self.locations[element]
        return child.text or "", self.locations[child]

    def _run_parser(self, parser: expat.XMLParserType) -> None:
        # Entities are the only XML feature that can expand in memory or read another file.
        def reject_entity(name: str, *_: object) -> None:
            message = f"The XML entity {format_excerpt(name)} is not supported. Remove it."
            raise build_line_error(parser.CurrentLineNumber + self._line_offset, message)

        parser.buffer_text = parser.specified_attributes = True
        parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_entity
        try:
            parser.Parse(self._content, True)
        except expat.ExpatError as error:
            message = f"The XML is malformed ({expat.ErrorString(error.code)}). Correct it."
            raise build_line_error(error.lineno + self._line_offset, message) from None
        finally:
            # Break the reference cycle between handler and parser, which would retain the tree.
            parser.EntityDeclHandler = parser.SkippedEntityHandler = None
