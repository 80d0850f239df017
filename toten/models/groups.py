"""Several models that stand in for each other."""

import itertools
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import replace
from typing import Any

from toten.errors import ProviderError, UsageError
from toten.messages import Reply
from toten.models.failures import Transient
from toten.models.model import Delta, Model, Request
from toten.models.retries import Parts, Retries, retried
from toten.models.wire.chat import UnsupportedFileError

_RETRIES = Retries()
_REST_SECONDS = 30


class Fallback(Model):
    """Asks the first model that works. One that is down or busy goes to the back for half a minute.

    The next model is asked at once. `retries` counts rounds over all of them, in place of their own retries.
    """

    def __init__(self, models: Iterable[Model | str], *, retries: Retries = _RETRIES) -> None:
        from toten.models.named import as_model  # which makes a list into one of these

        self.models = [] if isinstance(models, str) else [as_model(each) for each in models]
        if not self.models:
            raise UsageError(f"{type(self).__name__} needs a list of at least one model")
        self.name = " | ".join(dict.fromkeys(each.name for each in self.models))
        self.retries = retries
        # One prompt must serve whichever model answers.
        profiles = [each.profile for each in self.models]
        self.profile = replace(
            profiles[0],
            native_tools=all(each.native_tools for each in profiles),
            context_tokens=min(each.context_tokens for each in profiles),
            preview_chars=min(each.preview_chars for each in profiles),
        )
        self._rests_until = [0.0] * len(self.models)
        self._in_flight = [0] * len(self.models)

    @property
    def settings(self) -> dict[str, Any]:
        return {"models": [{"name": each.name, **each.settings} for each in self.models]}

    def has_price(self) -> bool:
        return all(each.has_price() for each in self.models)

    def stream(self, request: Request) -> AsyncIterator[Delta | Reply]:
        return retried(lambda: self._round(request), request, self.retries)

    def _order(self) -> Sequence[int]:
        return range(len(self.models))

    async def _round(self, request: Request) -> Parts:
        errors: list[Exception] = []
        now = time.monotonic()
        for index in sorted(self._order(), key=lambda each: self._rests_until[each] > now):
            model = self.models[index]
            if errors:
                yield Delta(str(errors[-1]), "restart")
                yield Delta(f"trying {model.name}: {errors[-1]}", "progress")
            grammar = request.grammar if model.profile.takes_grammar else None
            self._in_flight[index] += 1
            try:
                async for part in model.stream(replace(request, once=True, grammar=grammar)):
                    if isinstance(part, Reply):
                        part.model = part.model or model.name
                        self._rests_until[index] = 0.0
                    yield part
                return
            except (ProviderError, UnsupportedFileError) as error:
                errors.append(error)
                if isinstance(error, Transient):
                    self._rests_until[index] = time.monotonic() + _REST_SECONDS
            finally:
                self._in_flight[index] -= 1
        raise _together(errors)


class Pool(Fallback):
    """Spreads requests over models: each goes to the one with the fewest under way, and to another if that fails."""

    def __init__(self, models: Iterable[Model | str], *, retries: Retries = _RETRIES) -> None:
        super().__init__(models, retries=retries)
        self._turns = itertools.count()

    def _order(self) -> Sequence[int]:
        turn, size = next(self._turns), len(self.models)
        return sorted(range(size), key=lambda index: (self._in_flight[index], (index - turn) % size))


def _together(errors: list[Exception]) -> Exception:
    """One error for all. It passes if any of them may, and otherwise keeps a kind that they share."""
    text = f"Every model failed. {' '.join(map(str, errors))}"
    if passing := [each for each in errors if isinstance(each, Transient)]:
        together = Transient(text)
        together.retry_after = min(each.retry_after or 0.0 for each in passing) or None
        together.unreached = all(each.unreached for each in passing)
        return together
    kinds = {type(each) for each in errors}
    return (kinds.pop() if len(kinds) == 1 else ProviderError)(text)
