"""A made-up freight line: terse names, and fields that are not named like the parameters that take them."""

from dataclasses import dataclass


@dataclass
class Consignment:
    carried_by: str
    dest: str
    kg: float


@dataclass
class Vessel:
    name: str
    master: int
    knots: float


@dataclass
class Sailor:
    name: str
    years_at_sea: int


@dataclass
class Port:
    town: str
    fee_per_kg: float


_CONSIGNMENTS = {
    "BX220": Consignment("9311", "NLRTM", 840),
    "BX515": Consignment("9764", "PECLL", 125),
    "BX908": Consignment("9311", "KEMBA", 3300),
}
_VESSELS = {"9311": Vessel("Petrel", 404, 18), "9764": Vessel("Marigold", 771, 23)}
_CREW = {404: Sailor("Ruth Adeyemi", 27), 771: Sailor("Pavel Horn", 11)}
_PORTS = {"NLRTM": Port("Rotterdam", 3), "PECLL": Port("Callao", 7), "KEMBA": Port("Mombasa", 2)}


def _find(table, key, what):
    if key not in table:
        raise ValueError(f"unknown {what} {key!r}")
    return table[key]


def track(ref: str) -> Consignment:
    """Track a consignment: the ship that carries it, its destination port and its weight.

    :param ref: consignment reference
    """
    return _find(_CONSIGNMENTS, ref, "consignment")


def vessel(imo: str) -> Vessel:
    """A ship's name, the badge number of its captain, and its top speed.

    :param imo: the ship's registration number
    """
    return _find(_VESSELS, imo, "ship")


def crew_lookup(badge: int) -> Sailor:
    """Personnel record of a crew member.

    :param badge: badge number
    """
    return _find(_CREW, badge, "badge")


def port_info(locode: str) -> Port:
    """The town of a port, and its handling fee.

    :param locode: five-letter port code
    """
    return _find(_PORTS, locode, "port")


def kg_to_lb(kg: float) -> float:
    """Convert kilograms to pounds."""
    return round(kg * 2.2, 1)


def knots_to_kmh(knots: float) -> float:
    """Convert a speed in knots to km/h."""
    return round(knots * 1.852, 1)


TOOLS = [track, vessel, crew_lookup, port_info, kg_to_lb, knots_to_kmh]
