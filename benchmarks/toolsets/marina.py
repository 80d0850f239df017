"""The harbour office of a made-up marina."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Boat:
    skipper: str
    length_m: float
    draught_m: float


@dataclass(frozen=True)
class Berth:
    pontoon: str
    depth_m: float
    nightly_rate: int


def make_tools():
    """Build the tools afresh."""
    boats = {
        "sea thimble": Boat("Maren Oskerby", 8.6, 1.35),
        "gannet's folly": Boat("Joss Pellawin", 12.4, 1.95),
        "blue turnip": Boat("Edda Larkhollow", 15.7, 2.45),
    }
    moorings = {"sea thimble": "A14", "gannet's folly": "C27", "blue turnip": "F63"}
    berths = {
        "A14": Berth("Curlew", 2.7, 34),
        "A19": Berth("Curlew", 2.3, 31),
        "C27": Berth("Dunlin", 3.8, 47),
        "C35": Berth("Dunlin", 3.4, 43),
        "F63": Berth("Whimbrel", 5.2, 69),
        "F71": Berth("Whimbrel", 5.9, 78),
    }
    wardens = {"curlew": "Tobin Arkwell", "dunlin": "Sefa Marrowdene", "whimbrel": "Ludo Brackenfell"}
    shifts = {"tobin arkwell": "06:15-14:15", "sefa marrowdene": "09:45-17:45", "ludo brackenfell": "13:20-21:20"}
    meters = {"A14": 186.4, "A19": 22.9, "C27": 473.8, "C35": 58.1, "F63": 912.6, "F71": 307.5}
    hiccups = [OSError("The meter reader is busy. Ask again in a moment.")]

    def ask(book, key):
        if key not in book:
            raise ValueError(f"The office has nothing on {key}.")
        return book[key]

    def tell_me_about_boat(boat_name: str) -> Boat:
        """Who skippers a boat, how long she is and how much water she draws."""
        return ask(boats, boat_name.lower().removeprefix("the "))

    def where_is_moored(boat_name: str) -> str:
        """The number of the berth that a boat is tied up in."""
        return ask(moorings, boat_name.lower().removeprefix("the "))

    def berth_particulars(berth: str) -> Berth:
        """The pontoon, depth and nightly rate in pounds of a berth, given by number (like B12)."""
        return ask(berths, berth.upper())

    def which_berths_are_free(pontoon: str | None = None, at_least_deep_m: float = 0) -> list[str]:
        """The empty berths. You can narrow them to one pontoon, or to a least depth in metres."""
        return [
            k
            for k, b in berths.items()
            if k not in moorings.values()
            and b.depth_m >= at_least_deep_m
            and (not pontoon or b.pontoon.lower() == pontoon.lower())
        ]

    def who_looks_after(pontoon: str) -> str:
        """The full name of the warden of a pontoon, given by its name."""
        return ask(wardens, pontoon.lower())

    def when_on_duty(warden):
        """Today's working hours of a warden, given by full name."""
        return ask(shifts, warden.lower())

    def read_the_meter(berth: str) -> float:
        """The electricity meter reading at a berth, in kWh."""
        if hiccups:
            raise hiccups.pop()
        return ask(meters, berth.upper())

    def price_a_stay(nightly_rate: float, nights: int = 1, member: bool = False) -> float:
        """What a stay comes to in pounds, harbour dues included. Club members pay lower dues."""
        return nightly_rate * nights + (6 if member else 23)

    return [
        tell_me_about_boat,
        where_is_moored,
        berth_particulars,
        which_berths_are_free,
        who_looks_after,
        when_on_duty,
        read_the_meter,
        price_a_stay,
    ]


TOOLS = make_tools()
