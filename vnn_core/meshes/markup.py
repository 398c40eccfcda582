"""XML documents that are read whole."""

from lxml import etree

from vnn_core.errors import Refused
from vnn_core.meshes.formats import MAX_XML_TAGS
from vnn_core.meshes.names import decoded
from vnn_core.meshes.text import utf8


def parse_xml(data: bytes) -> etree._Element:
    """The root element. Text is taken as UTF-8: exporters declare encodings that they don't use."""
    text = utf8(data).strip(b"\0\r\n\t ")
    if text.find(b"<!ENTITY", 0, 1 << 20) >= 0:
        refuse_entities()
    if len(text) > MAX_XML_TAGS and text.count(b"<") > MAX_XML_TAGS:
        raise Refused(f"too large: over the limit of {MAX_XML_TAGS:,} XML tags")
    parser = etree.XMLParser(
        encoding="utf-8",
        huge_tree=True,
        remove_blank_text=True,
        remove_comments=True,
        resolve_entities=False,
    )
    try:
        root = etree.fromstring(decoded(text).encode(), parser)
    except etree.XMLSyntaxError as error:
        raise Refused(f"truncated or malformed XML: {error.msg}") from error
    if next(root.iter(etree.Entity), None) is not None:
        refuse_entities()
    return root


def refuse_entities(*_: object) -> None:
    raise Refused("unsupported feature: XML entities, which can expand without limit")
