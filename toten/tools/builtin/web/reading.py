"""A reply's body as text that a model can read."""

import io
import time
from contextlib import suppress
from dataclasses import dataclass

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from selectolax.lexbor import LexborHTMLParser

from toten.errors import describe
from toten.tools.builtin.http import MAX_DOWNLOAD_BYTES, Response

PDF_SECONDS = 8
_HTML = ("text/html", "application/xhtml+xml")
_UNLABELLED = "application/octet-stream"


class Unreadable(Exception):
    """A body holds no text."""


@dataclass(frozen=True)
class Document:
    url: str
    title: str
    text: str
    truncated: bool


def read(response: Response) -> Document:
    """HTML becomes Markdown with whole links, a PDF gives its text, and other text stays as it is."""
    url, opening = str(response.url), response.body[:1024]
    if opening.startswith(b"%PDF-"):
        return _pdf(response)
    if response.media_type in _HTML or (response.media_type == _UNLABELLED and b"<html" in opening.lower()):
        return _html(response)
    text = _as_labelled(response) or response.body.decode("utf-8-sig", "replace")
    if "\0" in text[:8192] or (response.media_type.startswith(("image/", "audio/", "video/")) and "<" not in text[:9]):
        raise Unreadable(f"{url} is not text: it is {response.media_type}, of {len(response.body):,} bytes")
    return Document(url, "", text, response.truncated)


def _as_labelled(response: Response) -> str | None:
    with suppress(LookupError):
        return response.body.decode(response.charset, "replace").removeprefix("\ufeff") if response.charset else None
    return None


def _html(response: Response) -> Document:
    html = _as_labelled(response) or LexborHTMLParser(response.body, encoding=True).html or ""
    options = ConversionOptions(
        base_url=str(response.url),
        compact_tables=True,
        inline_data_media="alt_text_only",
        # Some sites wrap the whole page in a form, and the links of a menu are how a model finds its way on.
        preprocessing=PreprocessingOptions(remove_forms=False, remove_navigation=False),
    )
    converted = convert(html, options)
    text = converted.content or ""
    if text.startswith("---\n"):  # the page's metadata
        text = text.partition("\n---\n")[2] or text
    title = (converted.metadata.document.title or "") if converted.metadata else ""
    return Document(str(response.url), title[:500], text.strip(), response.truncated)


def _pdf(response: Response) -> Document:
    from pypdf import PdfReader

    url, deadline = str(response.url), time.monotonic() + PDF_SECONDS
    if response.truncated:
        raise Unreadable(f"{url} is a PDF of over {MAX_DOWNLOAD_BYTES >> 20} MB")
    try:
        reader = PdfReader(io.BytesIO(response.body))
        pages = [page.extract_text() for page in reader.pages if time.monotonic() < deadline]
        title = str(reader.metadata.title or "") if reader.metadata else ""
    except Exception as error:  # a damaged file can raise anything
        raise Unreadable(f"{url} is a PDF that cannot be read ({describe(error)[:200]})") from None
    if not (text := "\n\n".join(pages).strip()):
        raise Unreadable(f"{url} is a PDF with no text in it, such as a scan")
    return Document(url, title[:500], text, len(pages) < len(reader.pages))
