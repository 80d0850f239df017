"""A reply's body as text that a model can read."""

import io
import time
from dataclasses import dataclass

from html_to_markdown import ConversionOptions, PreprocessingOptions, convert
from w3lib.encoding import html_to_unicode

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
    url, kind = str(response.url), response.media_type
    if response.body.startswith(b"%PDF-"):
        return _pdf(response)
    _, text = html_to_unicode(response.headers.get("Content-Type"), response.body)
    if kind in _HTML or (kind == _UNLABELLED and "<html" in text[:1024].lower()):
        return _html(response, text)
    if "\0" in text[:8192] or (kind.startswith(("image/", "audio/", "video/")) and not kind.endswith("xml")):
        raise Unreadable(f"{url} is not text: it is {kind}, of {len(response.body):,} bytes")
    return Document(url, "", text, response.truncated)


def _html(response: Response, html: str) -> Document:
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
    kept = text[:MAX_DOWNLOAD_BYTES]  # deep quotes and lists make Markdown far longer than its HTML
    return Document(str(response.url), title[:500], kept.strip(), response.truncated or len(kept) < len(text))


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
