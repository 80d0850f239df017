"""`LocalModel`, which starts llama.cpp's server on first use and then talks to it like any other."""

import asyncio
import os
import secrets
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from toten.errors import ProviderError, UsageError, missing_extra
from toten.messages import Reply
from toten.models.model import Delta, Model, Request
from toten.models.openai import OpenAIModel
from toten.models.profiles import local_profile

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
MAX_REPLY_TOKENS = 1024
_PREFIX_TOKENS = 2048
_SLOTS = {"planner": 0, "critic": 1}
"""Each keeps the beginning of its own prompt in the cache. Every other role shares one more."""
_PACKAGES = ("xllamacpp", "gguf", "huggingface_hub", "safetensors", "ml_dtypes", "filelock")


def is_installed() -> bool:
    """Whether the `local` extra is there."""
    return all(map(find_spec, _PACKAGES))


@cache
def local_model(source: str = "") -> "LocalModel":
    """The process's one copy of a model, which is too large to load twice."""
    return LocalModel(source or DEFAULT_MODEL)


class LocalModel(Model):
    """A GGUF file or a Hugging Face repository, run on this machine."""

    takes_turns = True

    def __init__(self, source: str = DEFAULT_MODEL) -> None:
        if not is_installed():
            raise missing_extra("local", "The embedded model")
        self.name = "local" if source == DEFAULT_MODEL else f"local:{source}"
        self.source = source
        self.profile = local_profile(source)
        self._lock = threading.Lock()
        self._loading: Future[OpenAIModel] | None = None

    async def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        loading = self._load()
        if not loading.done():
            yield Delta("loading the model", "progress")
            await asyncio.shield(asyncio.wrap_future(loading))  # other runs may wait for it too
        options = {"id_slot": _SLOTS.get(request.role, len(_SLOTS)), **(request.options or {})}
        async for part in loading.result().stream(replace(request, options=options)):
            if isinstance(part, Reply):
                part.usage = part.usage.model_copy(update={"cost": 0.0})
            yield part

    def _load(self) -> Future[OpenAIModel]:
        with self._lock:
            if self._loading is None or (self._loading.done() and self._loading.exception()):
                self._loading = Future()
                # A daemon, so that Ctrl-C need not wait for a download.
                threading.Thread(target=self._start, args=[self._loading], daemon=True).start()
            return self._loading

    def _start(self, loading: Future[OpenAIModel]) -> None:
        from toten.models.local.weights import gguf_file

        try:
            loading.set_result(self._serve(gguf_file(self.source)))
        except (UsageError, ProviderError) as error:
            loading.set_exception(error)
        except Exception as error:
            loading.set_exception(ProviderError(f"Cannot load the model {self.source}: {error}"))

    def _serve(self, weights: Path) -> OpenAIModel:
        import xllamacpp

        key = secrets.token_urlsafe()  # without one, any program or web page on this machine could use the server
        params = xllamacpp.CommonParams()
        params.model.path = str(weights)
        params.api_keys = [key]
        params.verbosity = -1
        params.ui = False
        params.warmup = False
        params.n_parallel = len(_SLOTS) + 1
        # The slots share one cache, since a whole context for each would take gigabytes, and seconds to clear.
        params.kv_unified, params.cache_idle_slots = True, False
        params.n_ctx = self.profile.context_tokens + _PREFIX_TOKENS
        # Plans mostly copy from the prompt, and to check a guess of several tokens costs little more than to write one.
        params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        params.speculative.ngram_simple.size_n, params.speculative.ngram_simple.size_m = 3, 6
        params.cache_ram_mib = 1024
        if hasattr(os, "sched_getaffinity") and (cores := len(os.sched_getaffinity(0))) <= 4:
            params.cpuparams.n_threads = params.cpuparams_batch.n_threads = cores
        self._server = xllamacpp.Server(params)
        options = {"temperature": 0, "max_tokens": MAX_REPLY_TOKENS}
        url = f"{self._server.listening_address}/v1"
        return OpenAIModel(
            self.name, provider="llamacpp", mode="json_schema", base_url=url, api_key=key, options=options, stream=True
        )
