"""Front desk bindings for a made-up hotel's property management system."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass
class Stay:
    unit: int
    nights: int


@dataclass
class Reservation:
    locator: str
    lead_guest: str
    stay: Stay


@dataclass
class Room:
    category: str
    wing: str
    outlook: str


def make_tools():
    book = [
        Reservation("QX7PL", "Nerys Halloweth", Stay(214, 4)),
        Reservation("MB3TD", "Osric Tamberlane", Stay(508, 7)),
        Reservation("ZK9RW", "Petra Dunmarrow", Stay(327, 3)),
    ]
    rooms = {
        214: Room("classic", "Juniper", "courtyard"),
        508: Room("suite", "Heron", "lighthouse"),
        327: Room("deluxe", "Larch", "orchard"),
        119: Room("classic", "Larch", "fountain"),
        433: Room("deluxe", "Heron", "marina"),
    }
    tariff = {"classic": 118, "deluxe": 173, "suite": 289}
    attendants = {"juniper": "Wilmet", "heron": "Sunniva", "larch": "Dorrin"}
    folios = {
        "QX7PL": [("laundry", 37), ("minibar", 26)],
        "MB3TD": [("spa", 145), ("parking", 84)],
        "ZK9RW": [("breakfast", 57)],
    }
    failures = [ConnectionError("503 Service Unavailable")]

    def reservations_lookup(surname: str | None = None, confirmation: str | None = None) -> Reservation | None:
        """Look up a reservation by surname or confirmation code. Returns None if nothing matches."""
        if not surname and not confirmation:
            raise ValueError("give surname or confirmation")
        for r in book:
            if surname and surname.lower() not in r.lead_guest.lower():
                continue
            if not confirmation or confirmation.upper() == r.locator:
                return r
        return None

    def rooms_describe(room_no: int) -> Room:
        """Describe a room: its category, its wing and what it looks out on."""
        if int(room_no) not in rooms:
            raise LookupError(f"404: room {room_no}")
        return rooms[int(room_no)]

    def rooms_vacant(room_type: str | None = None) -> list[int]:
        """List tonight's free rooms, optionally of one type only (classic, deluxe, suite)."""
        return [n for n in (119, 433) if room_type is None or rooms[n].category == room_type.lower()]

    def rates_nightly(room_type: str) -> int:
        """Price in euros of one night in a type of room (classic, deluxe, suite)."""
        if failures:
            raise failures.pop()
        return tariff[room_type.lower()]

    def rates_total(per_night: float, length_of_stay: int, discount_pct: float = 0) -> float:
        """Room cost of a whole stay, less any percentage discount."""
        return round(per_night * length_of_stay * (100 - discount_pct) / 100, 2)

    def folio_extras(confirmation: str) -> list[dict]:
        """List the extras charged to a reservation."""
        return [{"what": what, "eur": eur} for what, eur in folios[confirmation.upper()]]

    def housekeeping_attendant(zone: str) -> str:
        """Who is cleaning a wing today."""
        return attendants[zone.lower().removesuffix(" wing")]

    return [
        reservations_lookup,
        rooms_describe,
        rooms_vacant,
        rates_nightly,
        rates_total,
        folio_extras,
        housekeeping_attendant,
    ]


TOOLS = make_tools()
