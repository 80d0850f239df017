"""Field and cellar records of a made-up vineyard."""

from typing import TypedDict


class Planting(TypedDict):
    grape: str
    vines: int
    year: int


class Block(TypedDict):
    block_code: str
    planting: Planting
    probe_serial: str


class Pick(TypedDict):
    vintage: int
    kilos: int
    lot_no: str


class Lot(TypedDict):
    vessel_tag: str
    litres: int
    wine_label: str


def make_tools():
    """Build the tools with fresh state."""
    blocks = {
        "heron bank": ("BK-14", "Chenin Blanc", 2340, 1998, "PR-6081"),
        "old quarry": ("BK-37", "Mourvedre", 1875, 1987, "PR-2954"),
        "fox hollow": ("BK-52", "Blaufrankisch", 3160, 2011, "PR-7713"),
    }
    picks = {
        "BK-14": [(2022, 5130, "L-308"), (2023, 4785, "L-461")],
        "BK-37": [(2022, 3420, "L-325"), (2023, 3965, "L-477")],
        "BK-52": [(2022, 7240, "L-349"), (2023, 6815, "L-492")],
    }
    lots = {
        "L-308": ("V-11", 3290, "Pale Wader"),
        "L-461": ("V-26", 3045, "Reed Song"),
        "L-325": ("V-43", 2180, "Chisel Mark"),
        "L-477": ("V-58", 2535, "Deep Seam"),
        "L-349": ("V-64", 4670, "Russet Tail"),
        "L-492": ("V-79", 4385, "Night Prowl"),
    }
    vessels = {
        "V-11": ("steel", 3600, "Millrace"),
        "V-26": ("concrete", 3350, "Dovecote"),
        "V-43": ("chestnut", 2450, "Undercroft"),
        "V-58": ("acacia", 2870, "Icehouse"),
        "V-64": ("oak", 5150, "Granary"),
        "V-79": ("clay", 4920, "Limekiln"),
    }
    prices = {
        "pale wader": 17.25,
        "reed song": 19.75,
        "chisel mark": 38.45,
        "deep seam": 34.65,
        "russet tail": 26.85,
        "night prowl": 23.35,
    }
    moisture = {"PR-6081": 31.7, "PR-2954": 14.6, "PR-7713": 22.9}
    radio_awake = False

    def row(table, key, kind):
        if key not in table:
            raise LookupError(f"{kind} {key!r} is not on record")
        return table[key]

    def block_by_name(block_name: str) -> Block:
        """Look up a block of vines: its code, what is planted there and its soil probe.

        Args:
            block_name: The name the block goes by.
        """
        code, grape, vines, year, probe = row(blocks, block_name.strip().lower(), "block")
        return Block(block_code=code, planting=Planting(grape=grape, vines=vines, year=year), probe_serial=probe)

    def picks_for_block(block_code: str, vintage: int | None = None) -> list[Pick]:
        """List a block's harvests, oldest first, with the wine lot each became.

        Args:
            block_code: The block's code, in the form BK-00.
            vintage: Only this year. All years if left out.
        """
        found = row(picks, block_code, "block code")
        return [Pick(vintage=y, kilos=k, lot_no=n) for y, k, n in found if vintage in (None, y)]

    def lot_details(lot_no: str) -> Lot:
        """Give a wine lot's vessel, volume and the label it is sold under.

        Args:
            lot_no: The lot number, in the form L-000.
        """
        tag, litres, label = row(lots, lot_no, "lot")
        return Lot(vessel_tag=tag, litres=litres, wine_label=label)

    def vessel_card(vessel_tag: str):
        """Read a vessel's card: what it is made of, how much it holds and which cellar it stands in.

        Args:
            vessel_tag: The vessel's tag, in the form V-00.
        """
        material, capacity, cellar = row(vessels, vessel_tag, "vessel")
        return {"material": material, "capacity_litres": capacity, "cellar": cellar}

    def bottle_price(wine_label: str, bottles: int = 1) -> float:
        """Price bottles of a wine, in euros.

        Args:
            wine_label: The name on the label.
            bottles: How many bottles.
        """
        return round(row(prices, wine_label.strip().lower(), "wine") * bottles, 2)

    def soil_moisture(probe_serial: str) -> float:
        """Read the current soil moisture from a probe, in percent.

        Args:
            probe_serial: The probe's serial, in the form PR-0000.
        """
        nonlocal radio_awake
        if not radio_awake:
            radio_awake = True
            raise TimeoutError("field radio did not answer in time; try again")
        return row(moisture, probe_serial, "probe")

    def difference(amount: float, minus: float) -> float:
        """Subtract one amount from another.

        Args:
            amount: The starting amount.
            minus: The amount to take away.
        """
        return round(amount - minus, 6)

    return [block_by_name, picks_for_block, lot_details, vessel_card, bottle_price, soil_moisture, difference]


TOOLS = make_tools()
