"""Images and PDFs that a model takes as native input."""

import base64
import mimetypes
from os import PathLike
from pathlib import Path
from urllib.parse import urlsplit

from pydantic import BaseModel

from toten.errors import UsageError
from toten.types import Data, for_callers


class File(Data):
    """An image or a PDF, from a path, bytes or a URL. A URL is passed to the provider, and never fetched here."""

    name: str
    media_type: str
    base64: str | None = None
    url: str | None = None

    @for_callers
    def __init__(self, source: str | PathLike[str] | bytes, media_type: str | None = None, name: str = "") -> None:
        url = source if isinstance(source, str) and source.startswith(("http://", "https://")) else None
        if not isinstance(source, bytes):
            name = name or Path(urlsplit(url).path if url else source).name
        media_type = media_type or mimetypes.guess_type(name)[0]
        if media_type is None:
            raise UsageError(f'Cannot tell what kind of file {name or "this"} is; pass media_type="image/png" or alike')
        content = None if url else base64.b64encode(_read(source)).decode()
        BaseModel.__init__(self, name=name or "file", media_type=media_type, base64=content, url=url)


def _read(source: str | PathLike[str] | bytes) -> bytes:
    try:
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {error.filename}: {error.strerror}") from error
