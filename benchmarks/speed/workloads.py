"""The goals, and how a perfect model reaches each: turn by turn, or as lines of Python.

Every goal has a number of its own, so no two plans, calls or answers need be the same.
"""

from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import quote

import shop


class Workload(NamedTuple):
    goal: str
    """Has `{}` for the goal's number, which is the first number after a `-`."""
    turns: Callable
    """A generator that yields each turn's calls, is sent their results, and returns the answer."""
    steps: list[str]
    """Lines of Python, with NUMBER for the goal's number. They are both the plan and the code agent's code."""
    answer: str
    tool_count: int = len(shop.TOOLS)

    def expected(self, number):
        """The answer, from the tools themselves."""
        turns, results = self.turns(number), None
        try:
            while True:
                results = [getattr(shop, name)(**arguments) for name, arguments in turns.send(results)]
        except StopIteration as end:
            return end.value


def url(server, workload, reply_seconds=0):
    """The base URL of a perfect model that solves this workload, and takes so long for each reply."""
    return f"{server}/{quote(workload)}/{reply_seconds}"


def _stock(number):
    [units] = yield [("get_stock", {"product_id": f"P-{number}"})]
    return units


def _cost(number):
    [customer] = yield [("find_customer", {"login": f"user-{number}"})]
    [order] = yield [("get_order", {"order_id": customer["last_order_id"]})]
    [product] = yield [("get_product", {"product_id": order["product_id"]})]
    [cost] = yield [("multiply", {"a": product["price"], "b": order["quantity"]})]
    return cost


def _tenth_successor(number):
    product = f"P-{number}"
    for _ in range(10):
        [product] = yield [("get_successor", {"product_id": product})]
    return product


def _total_stock(number):
    return sum((yield [("get_stock", {"product_id": f"P-{number + each}"}) for each in range(50)]))


def _late_parcels(number):
    [log] = yield [("read_log", {"day": number})]
    return log.count("LATE")


_FOUR_CALLS = Workload(
    "What is the total cost (price times quantity) of the last order of the customer user-{}?",
    _cost,
    [
        'customer = find_customer(login="user-NUMBER")',
        'order = get_order(order_id=customer["last_order_id"])',
        'product = get_product(product_id=order["product_id"])',
        'cost = multiply(a=product["price"], b=order["quantity"])',
    ],
    "cost",
)
WORKLOADS = {
    "1 call": Workload(
        "How many units of P-{} are in stock?", _stock, ['units = get_stock(product_id="P-NUMBER")'], "units"
    ),
    "4 calls": _FOUR_CALLS,
    "10 calls": Workload(
        "Which product is the tenth successor of P-{}?",
        _tenth_successor,
        [
            'p0 = get_successor(product_id="P-NUMBER")',
            *(f"p{each} = get_successor(product_id=p{each - 1})" for each in range(1, 10)),
        ],
        "p9",
    ),
    "50 independent": Workload(
        "How many units in all are in stock of the 50 products from P-{} up?",
        _total_stock,
        ['units = [get_stock(product_id=f"P-{n}") for n in range(NUMBER, NUMBER + 50)]'],
        "sum(units)",
    ),
    "200 tools": _FOUR_CALLS._replace(tool_count=200),
    "1 MB result": Workload(
        "How many parcels were LATE on day-{}?", _late_parcels, ["text = read_log(day=NUMBER)"], 'text.count("LATE")'
    ),
}
