"""Images and PDFs that a model takes as native input."""

import base64
import re
from os import PathLike
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, Field

from toten.errors import UsageError
from toten.types import Data, for_callers

PDF = "application/pdf"
MAX_FILE_BYTES = 50 * 2**20

_KINDS = {  # what providers take: the opening bytes of each, and its suffixes
    "image/png": (rb"\x89PNG", (".png",)),
    "image/jpeg": (rb"\xff\xd8\xff", (".jpg", ".jpeg")),
    "image/gif": (rb"GIF8[79]a", (".gif",)),
    "image/webp": (rb"RIFF.{4}WEBP", (".webp",)),
    PDF: (rb".{0,1024}%PDF-", (".pdf",)),
}


class File(Data):
    """An image or a PDF, from a path, bytes or a URL. A URL is passed to the provider, and never fetched here."""

    name: str
    media_type: str
    base64: str | None = Field(default=None, repr=False)
    url: str | None = None

    @for_callers
    def __init__(self, source: str | PathLike[str] | bytes, media_type: str | None = None, name: str = "") -> None:
        if not isinstance(source, str | PathLike | bytes):
            raise UsageError(f"A File is made from a path, bytes or a URL, not from a {type(source).__name__}")
        if isinstance(source, str) and source.lower().startswith(("http://", "https://")):
            url, content = source, None
            name = name or PurePosixPath(unquote(urlsplit(url).path)).name or "file"
        else:
            url, content = None, source if isinstance(source, bytes) else _read(Path(source).expanduser())
            name = name or ("file" if isinstance(source, bytes) else Path(source).name)
            if not 0 < len(content) <= MAX_FILE_BYTES:
                raise UsageError(f"{name} is {f'larger than {MAX_FILE_BYTES >> 20} MB' if content else 'empty'}")
        media_type = media_type or _kind(name, content)
        if not media_type or not (media_type == PDF or re.fullmatch(r"image/[\w.+-]+", media_type)):
            raise UsageError(
                f"{name} does not look like a PNG, JPEG, GIF, WebP or PDF file. "
                'Pass text as a string; for another image, or a URL with no suffix, give media_type="image/..."'
            )
        encoded = None if content is None else base64.b64encode(content).decode()
        BaseModel.__init__(self, name=name, media_type=media_type, base64=encoded, url=url)

    @property
    def source(self) -> str:
        """The file's URL or, for one that is held here, a `data:` URL."""
        return self.url or f"data:{self.media_type};base64,{self.base64}"


def _kind(name: str, content: bytes | None) -> str | None:
    """Content decides before the name does: providers reject a JPEG that was saved as `.png` and is sent as one."""
    found = (kind for kind, (opening, _) in _KINDS.items() if content and re.match(opening, content, re.DOTALL))
    named = (kind for kind, (_, suffixes) in _KINDS.items() if name.lower().endswith(suffixes))
    return next(found, None) or next(named, None)


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {str(path)[:200]}: {error.strerror}") from error
