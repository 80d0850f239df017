"""An answer of your own type: `python examples/typed_output.py [MODEL]`."""

import sys
from datetime import date

from pydantic import BaseModel

from toten import AgenticLoop, tool


class Parcel(BaseModel):
    carrier: str
    arrives: date


@tool(read_only=True)
def find_tracking_number(customer: str) -> str:
    """Find the tracking number of a customer's parcel."""
    return {"amara": "T-204", "bruno": "T-977"}[customer.lower()]


@tool(read_only=True)
def track_parcel(tracking_number: str) -> dict[str, str]:
    """Get a parcel's carrier, and the day that it arrives."""
    return {
        "T-204": {"carrier": "Swift Post", "arrives": "2030-03-04"},
        "T-977": {"carrier": "Fjord Freight", "arrives": "2030-03-08"},
    }[tracking_number]


def main(model="local"):
    loop = AgenticLoop(model, [find_tracking_number, track_parcel], output_type=Parcel)
    result = loop.run("Track the parcel of the customer Bruno.")
    if parcel := result.output:  # a Parcel, for type checkers too
        print(f"{parcel.carrier} delivers on a {parcel.arrives:%A}.")
    else:
        print(f"{result.status}: {result.final_answer}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
