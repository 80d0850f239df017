"""Tools over a made-up bicycle shop, for the command line.

toten run "What is the total cost (price times quantity) of Maya's last order?" --tools examples/orders.py
"""

from typing import TypedDict

from toten import tool


class Customer(TypedDict):
    town: str
    last_order_id: str


class Order(TypedDict):
    part_id: str
    quantity: int


class Part(TypedDict):
    name: str
    price: float


CUSTOMERS = {"maya": Customer(town="Ghent", last_order_id="B-208"), "ivo": Customer(town="Graz", last_order_id="B-351")}
ORDERS = {"B-208": Order(part_id="X-5", quantity=6), "B-351": Order(part_id="X-9", quantity=2)}
PARTS = {"X-5": Part(name="inner tube", price=7.5), "X-9": Part(name="saddle", price=64.0)}


@tool(read_only=True)
def find_customer(name: str) -> Customer:
    """Find a customer by first name."""
    return CUSTOMERS[name.lower()]


@tool(read_only=True)
def get_order(order_id: str) -> Order:
    """Get an order."""
    return ORDERS[order_id]


@tool(read_only=True)
def get_part(part_id: str) -> Part:
    """Get a part from the catalogue."""
    return PARTS[part_id]
