"""`now`."""

from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from toten.tools.function import tool

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


@dataclass(frozen=True)
class Now:
    iso: str
    date: str
    time: str
    weekday: str
    timezone: str
    unix: int


@tool(read_only=True)
async def now(timezone: str | None = None) -> Now:
    """The current date and time, here or in a time zone such as "Europe/Oslo"."""
    try:
        moment = datetime.now(ZoneInfo(timezone)) if timezone else datetime.now().astimezone()
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f'There is no time zone "{timezone}"; use a name such as "Europe/Oslo" or "UTC"') from None
    return Now(
        iso=moment.isoformat(timespec="seconds"),
        date=moment.date().isoformat(),
        time=moment.time().isoformat("seconds"),
        weekday=_WEEKDAYS[moment.weekday()],
        timezone=str(moment.tzinfo),
        unix=int(moment.timestamp()),
    )
