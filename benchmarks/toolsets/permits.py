"""Client for a made-up town's building permit office."""

from copy import deepcopy
from typing import Any, TypedDict


class Hit(TypedDict):
    ref: str
    work: str


class Site(TypedDict):
    address: str
    parcel: str


class Permit(TypedDict):
    ref: str
    status: str
    site: Site
    builder: str
    floorAreaM2: int


class Parcel(TypedDict):
    owner: str
    zoning: str
    lotAreaM2: int


_WORK = {"BP-3081": "garage", "BP-3126": "loft conversion", "BP-3290": "greenhouse"}
_PERMITS: dict[str, Permit] = {
    "BP-3081": {
        "ref": "BP-3081",
        "status": "approved",
        "site": {"address": "14 Alder Row", "parcel": "77-105"},
        "builder": "L-602",
        "floorAreaM2": 46,
    },
    "BP-3126": {
        "ref": "BP-3126",
        "status": "suspended",
        "site": {"address": "9 Quarry Lane", "parcel": "52-318"},
        "builder": "L-855",
        "floorAreaM2": 58,
    },
    "BP-3290": {
        "ref": "BP-3290",
        "status": "withdrawn",
        "site": {"address": "63 Tanner Street", "parcel": "81-940"},
        "builder": "L-417",
        "floorAreaM2": 37,
    },
}
_PARCELS: dict[str, Parcel] = {
    "77-105": {"owner": "Haddad", "zoning": "R2", "lotAreaM2": 615},
    "52-318": {"owner": "Novak", "zoning": "MX4", "lotAreaM2": 284},
    "81-940": {"owner": "Whitlock", "zoning": "AG7", "lotAreaM2": 1930},
}
_BUILDERS = {
    "L-602": {"company": "Stonefold", "insurance": {"carrier": "Norvane", "cover": 750000}},
    "L-855": {"company": "Ridgewright", "insurance": {"carrier": "Calder", "cover": 425000}},
    "L-417": {"company": "Panecraft", "insurance": {"carrier": "Ostrel", "cover": 180000}},
}
_RATES = {"R2": 12.5, "MX4": 21.0, "AG7": 6.5}


def _fetch(rows: dict[str, Any], key: str) -> Any:
    try:
        return deepcopy(rows[key.strip().upper()])
    except KeyError:
        raise LookupError(f"404 Not Found: {key}") from None


def make_tools():
    """Build the tools afresh. The first land registry request times out."""
    registry_awake = False

    def searchPermits(street: str) -> list[Hit]:
        """Searches permit applications by address.

        :param street: all or part of a street address
        """
        return [
            {"ref": ref, "work": _WORK[ref]}
            for ref, permit in _PERMITS.items()
            if street.lower() in permit["site"]["address"].lower()
        ]

    def getPermit(permitNo: str) -> Permit:
        """Gets one permit application.

        :param permitNo: permit reference, e.g. BP-1000
        """
        return _fetch(_PERMITS, permitNo)

    def getParcel(parcelId: str) -> Parcel:
        """Gets a parcel from the land registry.

        :param parcelId: registry number, e.g. 10-200
        """
        nonlocal registry_awake
        if not registry_awake:
            registry_awake = True
            raise TimeoutError("land registry timed out, try again")
        return _fetch(_PARCELS, parcelId)

    def getContractor(licenceNo: str) -> dict:
        """Gets a licensed contractor's company and insurance details.

        :param licenceNo: contractor licence, e.g. L-100
        """
        return _fetch(_BUILDERS, licenceNo)

    def calcFee(zone: str, area: float) -> float:
        """Calculates the permit fee in dollars.

        :param zone: zoning code of the parcel
        :param area: floor area of the work in square metres
        """
        return 85 + _fetch(_RATES, zone) * area

    def subtract(x: float, y: float) -> float:
        """Calculates x minus y."""
        return x - y

    return [searchPermits, getPermit, getParcel, getContractor, calcFee, subtract]


TOOLS = make_tools()
