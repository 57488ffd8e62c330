"""The `encoding` setting and option. Apart from the schema, because `nmt --help` must not import pydantic."""

import codecs


def text_encoding(name: str) -> str:
    """Python's own name for an encoding of text."""
    try:
        "".encode(name)
    except (LookupError, UnicodeError):
        raise ValueError("name an encoding such as utf-8, utf-16 or cp1252") from None
    return codecs.lookup(name).name
