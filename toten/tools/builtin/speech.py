"""`transcribe`, on faster-whisper or an OpenAI-compatible endpoint."""

import io
import os
import threading
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from itertools import takewhile
from pathlib import PurePosixPath
from typing import Annotated, Any

import aiohttp
from pydantic import Field

from toten.errors import UsageError, describe, missing_extra
from toten.run.context import RunContext
from toten.run.threads import in_thread
from toten.tools.builtin.http import request, web_url
from toten.tools.function import ToolLike, tool
from toten.trace.secrets import protect_key

SECONDS = 3600
MAX_AUDIO_BYTES = 512 * 2**20
MAX_AUDIO_HOURS = 4
# FFmpeg also reads playlists, which would have it open other files and addresses.
_FORMATS = "aac,aiff,amr,asf,au,avi,caf,flac,matroska,mov,mp3,mpeg,mpegts,ogg,w64,wav"

Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}$")]
_one_at_a_time = threading.Lock()


@dataclass(frozen=True)
class Segment:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Transcription:
    """The times of `segments` are in seconds."""

    text: str
    language: str | None
    segments: list[Segment]


def transcribe_tool(
    model: str | None = None, *, base_url: str | None = None, api_key: str | None = None, timeout: float = SECONDS
) -> ToolLike:
    """`transcribe`. With a `base_url`, audio is sent there; otherwise `model` is one of faster-whisper's."""
    if base_url is None and find_spec("faster_whisper") is None:
        raise missing_extra("speech", "Transcribing on this machine")
    protect_key(api_key)

    @tool(read_only=True, timeout=timeout)
    async def transcribe(path: str, language: Language | None = None, *, ctx: RunContext) -> Transcription:
        """Turn the speech in an audio or video file in the workspace into text. language is a code such as "en"."""
        audio = await ctx.runtime.read(path, size=MAX_AUDIO_BYTES + 1)
        if not 0 < len(audio) <= MAX_AUDIO_BYTES:
            raise ValueError(f"{path} is {f'larger than {MAX_AUDIO_BYTES >> 20} MB; split it' if audio else 'empty'}")
        if base_url:
            return await _remotely(base_url, api_key, model or "whisper-1", path, audio, language)
        abandoned = threading.Event()
        try:
            transcript: Transcription = await in_thread(
                lambda: _here(model or "small", path, audio, language, abandoned)
            )
        finally:
            abandoned.set()
        return transcript

    return transcribe


async def _remotely(
    url: str, key: str | None, model: str, path: str, audio: bytes, language: str | None
) -> Transcription:
    # Only Whisper models give times, and the others refuse a request for them.
    form = aiohttp.FormData({"model": model, "response_format": "verbose_json" if "whisper" in model else "json"})
    if language:
        form.add_field("language", language)
    form.add_field("file", io.BytesIO(audio), filename=f"audio{PurePosixPath(path).suffix.lower()}")
    base = web_url(url)
    address = (base / "audio/transcriptions").with_query(base.query)
    response = await request("POST", address, data=form, headers={"Authorization": f"Bearer {key}"} if key else None)
    reply = response.json()
    if not isinstance(reply, dict) or not isinstance(reply.get("text"), str):
        raise response.failure(address.host)
    segments = [Segment(each["start"], each["end"], each["text"].strip()) for each in reply.get("segments") or ()]
    return Transcription(reply["text"].strip(), reply.get("language") or language, segments)


def _here(model: str, path: str, audio: bytes, language: str | None, abandoned: threading.Event) -> Transcription:
    _verify(path, audio)
    with _one_at_a_time:  # each takes every core
        if abandoned.is_set():
            raise TimeoutError
        # Without the filter, Whisper makes up words for silence.
        heard, about = _whisper(model).transcribe(io.BytesIO(audio), language=language, vad_filter=True)
        wanted = takewhile(lambda _: not abandoned.is_set(), heard)
        segments = [Segment(round(each.start, 2), round(each.end, 2), each.text) for each in wanted]
    text = "".join(each.text for each in segments).strip()
    trimmed = [Segment(each.start, each.end, each.text.strip()) for each in segments]
    return Transcription(text, about.language if text else None, trimmed)


def _verify(path: str, audio: bytes) -> None:
    import av

    try:
        with av.open(io.BytesIO(audio), "r", options={"format_whitelist": _FORMATS}) as container:
            has_sound, hours = bool(container.streams.audio), (container.duration or 0) / av.time_base / 3600
    except av.FFmpegError:
        raise ValueError(f"{path} is not audio or video in a known format, such as WAV, MP3, M4A or Ogg") from None
    if not has_sound:
        raise ValueError(f"{path} has no sound track")
    if hours > MAX_AUDIO_HOURS:
        raise ValueError(f"{path} is longer than {MAX_AUDIO_HOURS} hours; split it")


@cache
def _whisper(model: str) -> Any:
    from faster_whisper import WhisperModel

    try:
        return WhisperModel(os.path.expanduser(model), device="cpu", compute_type="int8")
    except Exception as error:
        raise UsageError(f'Cannot load the speech model "{model}": {describe(error)[:500]}') from error


def __getattr__(name: str) -> ToolLike:
    """The built-in `transcribe` is made when it is named, since the environment decides whether it needs the extra."""
    if name != "transcribe":
        raise AttributeError(name)
    return _configured(*(os.environ.get(f"TOTEN_SPEECH_{each}") or None for each in ("MODEL", "URL", "API_KEY")))


@cache
def _configured(model: str | None, base_url: str | None, api_key: str | None) -> ToolLike:
    return transcribe_tool(model, base_url=base_url, api_key=api_key)
