"""Operations desk of a made-up airport."""

from typing import TypedDict


class Departure(TypedDict):
    time: str
    gateId: str


class FlightInfo(TypedDict):
    dest: str
    tailNum: str
    departure: Departure


class Bag(TypedDict):
    tag: str
    weightKg: float


class Booking(TypedDict):
    flightNo: str
    seat: str
    bags: list[Bag]


class GateInfo(TypedDict):
    concourse: str
    walkMins: int
    loungeId: str


class LoungeInfo(TypedDict):
    displayName: str
    dayPassUsd: int


def make_tools():
    """Return a new set of tools."""
    db = {
        "booking": {
            "KX7RWD": ("QV418", "23F", [("T90412", 18.4), ("T90413", 12.9)]),
            "MB3ZLT": ("QV762", "14C", [("T55871", 21.7)]),
            "HP9NCE": ("ZR305", "31A", [("T27660", 9.3), ("T27661", 26.8)]),
        },
        "flight": {
            "QV418": ("Port Velmar", "XA-KRD", "09:35", "G27"),
            "QV762": ("Tessany", "XA-MLW", "13:50", "G41"),
            "ZR305": ("Orvindale", "XB-TUP", "18:25", "G63"),
        },
        "gate": {"G27": ("Juniper", 17, "LG4"), "G41": ("Basalt", 26, "LG7"), "G63": ("Coral", 38, "LG9")},
        "lounge": {"LG4": ("Amber Perch", 47), "LG7": ("Stillwater", 59), "LG9": ("Kestrel Loft", 73)},
        "aircraft": {
            "XA-KRD": ("Norvane 620", 164, 2014),
            "XA-MLW": ("Caldris 90", 118, 2009),
            "XB-TUP": ("Norvane 840", 237, 2019),
        },
    }
    calls = {"gate": 0}

    def _select(table, key):
        try:
            return db[table][key.replace(" ", "").upper()]
        except KeyError:
            raise ValueError(f"404: unknown {table} '{key}'") from None

    def retrieveBooking(pnr: str) -> Booking:
        """Retrieves a booking's flight, seat and checked bags.

        Args:
            pnr: Six-character booking reference.
        """
        flight, seat, bags = _select("booking", pnr)
        return Booking(flightNo=flight, seat=seat, bags=[Bag(tag=t, weightKg=w) for t, w in bags])

    def searchDepartures(dest: str = "") -> list[str]:
        """Returns the flight numbers of today's departures.

        Args:
            dest: Destination city to filter by. Optional.
        """
        return [no for no, flight in db["flight"].items() if dest.strip().lower() in flight[0].lower()]

    def fetchFlightInfo(flightNo: str) -> FlightInfo:
        """Fetches a flight's destination, aircraft tail number, departure time and gate.

        Args:
            flightNo: Flight number.
        """
        dest, tail, time, gate = _select("flight", flightNo)
        return FlightInfo(dest=dest, tailNum=tail, departure=Departure(time=time, gateId=gate))

    def fetchGateInfo(gateId: str) -> GateInfo:
        """Fetches a gate's concourse, walking time from security and nearest lounge.

        Args:
            gateId: Gate identifier, G followed by digits.
        """
        calls["gate"] += 1
        if calls["gate"] == 1:
            raise ConnectionError("503: terminal map service temporarily unavailable")
        concourse, walk, lounge = _select("gate", gateId)
        return GateInfo(concourse=concourse, walkMins=walk, loungeId=lounge)

    def fetchLoungeInfo(loungeId: str) -> LoungeInfo:
        """Fetches a lounge's name and day pass price.

        Args:
            loungeId: Lounge identifier, LG followed by a digit.
        """
        name, price = _select("lounge", loungeId)
        return LoungeInfo(displayName=name, dayPassUsd=price)

    def queryFleetDb(tailNum: str):
        """Queries the fleet database for an aircraft's model, seat count and year built.

        Args:
            tailNum: Aircraft registration.
        """
        model, seats, built = _select("aircraft", tailNum)
        return {"model": model, "spec": {"seats": seats, "yearBuilt": built}}

    def calcParkingFee(numDays: int, covered: bool = False) -> float:
        """Calculates the car park fee in US dollars.

        Args:
            numDays: Length of stay in days.
            covered: True for the covered garage, otherwise the open-air lot.
        """
        return 6.0 + numDays * (27.0 if covered else 16.0)

    def sumValues(values: list[float]) -> float:
        """Adds up a list of numbers.

        Args:
            values: Numbers to add.
        """
        return round(sum(values), 6)

    return [
        retrieveBooking,
        searchDepartures,
        fetchFlightInfo,
        fetchGateInfo,
        fetchLoungeInfo,
        queryFleetDb,
        calcParkingFee,
        sumValues,
    ]


TOOLS = make_tools()
