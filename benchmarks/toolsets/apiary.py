"""Record keeping for a made-up beekeeping cooperative."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Keeper:
    full_name: str
    member_since: int
    home_yard: str


@dataclass(frozen=True)
class Yard:
    code: str
    village: str
    forage: str
    hives: list[str]


@dataclass(frozen=True)
class Queen:
    breed: str
    hatched: int


@dataclass(frozen=True)
class Hive:
    tag: str
    yard_code: str
    frames: int
    queen: Queen


KEEPERS = [
    Keeper("Ines Varga", 2011, "YD-4"),
    Keeper("Tom Okafor", 2017, "YD-9"),
    Keeper("Marit Lund", 2008, "YD-6"),
]
YARDS = {
    "YD-4": Yard("YD-4", "Ashcombe", "heather", ["H212", "H247"]),
    "YD-9": Yard("YD-9", "Pellworth", "borage", ["H530"]),
    "YD-6": Yard("YD-6", "Drumlea", "chestnut", ["H781", "H764"]),
}
HIVES = {
    "H212": Hive("H212", "YD-4", 22, Queen("Buckfast", 2022)),
    "H247": Hive("H247", "YD-4", 18, Queen("Italian", 2024)),
    "H530": Hive("H530", "YD-9", 27, Queen("Carniolan", 2023)),
    "H781": Hive("H781", "YD-6", 33, Queen("Cordovan", 2021)),
    "H764": Hive("H764", "YD-6", 16, Queen("Saskatraz", 2024)),
}
HARVESTS = {
    "H212": {2023: 26.5, 2024: 31.0},
    "H247": {2024: 14.5},
    "H530": {2023: 19.0, 2024: 38.0},
    "H781": {2023: 41.5, 2024: 47.0},
    "H764": {2024: 12.0},
}
PRICES = {"heather": 23.0, "borage": 14.0, "chestnut": 17.0}


def keeper_by_name(name: str) -> Keeper:
    """Return the member with this first or full name."""
    for keeper in KEEPERS:
        full = keeper.full_name.lower()
        if name.strip().lower() in (full, full.split()[0]):
            return keeper
    raise ValueError(f"{name!r} is not a member")


def yard_details(code: str) -> Yard:
    """Return a bee yard's village, main forage plant and hive tags, given a code like YD-1."""
    if code not in YARDS:
        raise ValueError(f"unknown yard {code!r}")
    return YARDS[code]


def hive_record(tag: str) -> Hive:
    """Return where a hive stands, its size and its queen, given a tag like H100."""
    if tag not in HIVES:
        raise ValueError(f"unknown hive {tag!r}")
    return HIVES[tag]


def harvest_kg(tag: str, year: int | None = None) -> float:
    """Return the kilograms of honey taken from a hive in a year, by default its latest."""
    seasons = HARVESTS[hive_record(tag).tag]
    if year is None:
        year = max(seasons)
    if year not in seasons:
        raise ValueError(f"no harvest recorded for {tag} in {year}")
    return seasons[year]


def honey_price(variety):
    """Return what the cooperative pays for a honey variety, named after its forage plant."""
    key = variety.lower().removesuffix(" honey")
    if key not in PRICES:
        raise ValueError(f"the cooperative does not buy {variety!r}")
    return {"variety": key, "eur_per_kg": PRICES[key]}


def jars_filled(kilograms: float, jar_grams: int = 250) -> int:
    """Return how many whole jars an amount of honey fills."""
    return int(kilograms * 1000 // jar_grams)


def payout(kilograms: float, rate: float) -> float:
    """Return the euros due for an amount of honey at a rate per kilogram."""
    return round(kilograms * rate, 2)


TOOLS = [keeper_by_name, yard_details, hive_record, harvest_kg, honey_price, jars_filled, payout]
