"""Tools over a made-up electricity supplier: dataclasses, long prefixed names and one unreliable gateway."""

from dataclasses import dataclass


@dataclass
class Address:
    street: str
    postcode: str


@dataclass
class Account:
    holder: str
    supply_address: Address
    installed_meter: str
    plan: str
    balance_due: float


@dataclass
class Tariff:
    marketing_name: str
    cents_per_kwh: int
    exit_fee: int


@dataclass
class MonthlyUsage:
    month: str
    kwh: int


@dataclass
class Substation:
    label: str
    duty_engineer: str


ACCOUNTS = {
    70412: Account("Priya Dunne", Address("8 Alder Row", "KT4"), "SN-A93", "T-FLEX", 146.5),
    70988: Account("Goran Ellis", Address("51 Quarry Hill", "BX7"), "SN-C27", "T-NIGHT", 82.0),
    71305: Account("Wanjiru Holt", Address("3 Ferry Walk", "LM2"), "SN-F60", "T-FIX", 219.0),
}
TARIFFS = {
    "T-FLEX": Tariff("Breeze", 27, 35),
    "T-NIGHT": Tariff("Owl Saver", 19, 60),
    "T-FIX": Tariff("Anchor", 23, 115),
}
USAGE = {
    "SN-A93": {"January": 412, "February": 377, "March": 298},
    "SN-C27": {"January": 655, "February": 701, "March": 540},
    "SN-F60": {"January": 188, "February": 164, "March": 231},
}
VOLTS = {"SN-A93": 238, "SN-C27": 226, "SN-F60": 243}
SUBSTATIONS = {
    "KT4": Substation("Millbrook", "Yusuf Crane"),
    "BX7": Substation("Stonegate", "Hana Pryce"),
    "LM2": Substation("Eastwharf", "Colm Adeyemi"),
}


class RecordNotFound(Exception):
    pass


def _require(records, key):
    try:
        return records[key]
    except KeyError:
        raise RecordNotFound(f"There is no record for {key!r}.") from None


def crm_resolve_account_number(holder_name: str) -> int:
    """Resolve an account holder's full name to their account number.

    Parameters
    ----------
    holder_name : str
        First and last name of the account holder.
    """
    return _require({account.holder: number for number, account in ACCOUNTS.items()}, holder_name.title())


def crm_retrieve_account(account_number: int) -> Account:
    """Retrieve the details of an electricity account.

    Parameters
    ----------
    account_number : int
        The five-digit account number.
    """
    return _require(ACCOUNTS, account_number)


def billing_describe_tariff(tariff_code: str) -> Tariff:
    """Describe a price plan.

    Parameters
    ----------
    tariff_code : str
        The code of the plan, which begins with "T-".
    """
    return _require(TARIFFS, tariff_code)


def metering_usage_history(serial_number: str, month: str | None = None) -> list[MonthlyUsage]:
    """List a meter's consumption for each month of this year.

    Parameters
    ----------
    serial_number : str
        The serial number of the meter.
    month : str, optional
        The English name of a month, to list that month alone.
    """
    history = _require(USAGE, serial_number)
    return [MonthlyUsage(name, kwh) for name, kwh in history.items() if month is None or month.title() == name]


def grid_locate_substation(postal_area: str) -> Substation:
    """Locate the substation that supplies a postal area.

    Parameters
    ----------
    postal_area : str
        A postcode.
    """
    return _require(SUBSTATIONS, postal_area.upper())


def make_tools():
    attempts = []

    def metering_read_live_voltage(serial_number: str) -> int:
        """Read the voltage at a meter right now.

        Parameters
        ----------
        serial_number : str
            The serial number of the meter.
        """
        attempts.append(serial_number)
        if len(attempts) == 1:
            raise RuntimeError("503 Service Unavailable: the meter gateway is busy. Please retry.")
        return _require(VOLTS, serial_number)

    return [
        crm_resolve_account_number,
        crm_retrieve_account,
        billing_describe_tariff,
        metering_usage_history,
        grid_locate_substation,
        metering_read_live_voltage,
    ]


TOOLS = make_tools()
