"""Tools over a made-up orchestra's season: chatty names, and results that are mostly untyped."""

from typing import Any

CONCERTS = {
    "spring gala": {"conductor": "Leonie Strand", "where": "H2", "programme": ["W11", "W35"], "tickets_sold": 1140},
    "night music": {"conductor": "Kofi Marchetti", "where": "H6", "programme": ["W27"], "tickets_sold": 385},
    "harvest prom": {"conductor": "Asha Verlaine", "where": "H9", "programme": ["W48", "W27"], "tickets_sold": 1622},
}
WORKS = {
    "W11": {"title": "Glass Harbour", "by": "c-4", "minutes": 26},
    "W27": {"title": "Seven Lamps", "by": "c-9", "minutes": 43},
    "W35": {"title": "Winter Orchard", "by": "c-2", "minutes": 38},
    "W48": {"title": "Copper Dances", "by": "c-4", "minutes": 17},
}
COMPOSERS = {
    "c-2": {"name": "Ilse Tamm", "born": {"year": 1931, "town": "Tartu"}},
    "c-4": {"name": "Mateo Ferrand", "born": {"year": 1958, "town": "Rosario"}},
    "c-9": {"name": "Noor Halvorsen", "born": {"year": 1974, "town": "Bergen"}},
}
HALLS = {
    "H2": {"name": "Corn Exchange", "capacity": 1275},
    "H6": {"name": "Old Chapel", "capacity": 460},
    "H9": {"name": "Riverside Pavilion", "capacity": 1900},
}
PLAYERS = {
    "strings": [("Dara Finch", "viola", 14), ("Emil Sato", "cello", 22), ("Rosa Klein", "violin", 9)],
    "brass": [("Jon Mbeki", "horn", 18), ("Petra Vale", "tuba", 31)],
}


def _pick(shelf, key):
    return shelf.get(key) or {"error": f"sorry, nothing is filed under {key}"}


def whats_on(concert_title: str) -> dict[str, Any]:
    """Tells you about one of this season's concerts: its `conductor`, `where` it is (a hall's reference), the
    `programme` (catalogue numbers, in playing order) and `tickets_sold`."""
    return _pick(CONCERTS, concert_title.lower().removeprefix("the "))


def about_piece(catalogue_no: str) -> dict[str, Any]:
    """Give it a catalogue number such as W10 and you get the piece's `title`, who it is `by` (a composer's
    reference) and how many `minutes` it lasts."""
    return _pick(WORKS, catalogue_no)


def composer_bio(ref):
    """A few facts about the composer with this reference."""
    return _pick(COMPOSERS, ref)


def hall_details(hall: str) -> dict[str, Any]:
    """The name and capacity of a hall, given its reference."""
    return _pick(HALLS, hall)


def who_plays(section: str, instrument: str = "") -> list[dict[str, Any]]:
    """Everyone in a section (strings or brass), each with `name`, `instrument` and `years` in the orchestra.
    Name an instrument if you want only its players."""
    return [
        {"name": name, "instrument": plays, "years": years}
        for name, plays, years in PLAYERS.get(section.lower(), [])
        if instrument.lower() in ("", plays)
    ]


def take_away(start: float, amount: float) -> float:
    """What is left when you take `amount` from `start`."""
    return start - amount


TOOLS = [whats_on, about_piece, composer_bio, hall_details, who_plays, take_away]
