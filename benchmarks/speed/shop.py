"""The tools. Every library gets these same plain functions."""

from functools import cache

from typing_extensions import TypedDict


class Customer(TypedDict):
    city: str
    last_order_id: str


class Order(TypedDict):
    product_id: str
    quantity: int


class Product(TypedDict):
    name: str
    price: float


def _number(key):
    return int(key.rpartition("-")[2])


def find_customer(login: str) -> Customer:
    """Find a customer by login.

    Args:
        login: The customer's login.
    """
    return {"city": "Ghent", "last_order_id": f"O-{_number(login) * 7 + 1000}"}


def get_order(order_id: str) -> Order:
    """Get an order by its id.

    Args:
        order_id: The order's id.
    """
    return {"product_id": f"P-{_number(order_id) % 89}", "quantity": _number(order_id) % 17 + 2}


def get_product(product_id: str) -> Product:
    """Get a product by its id.

    Args:
        product_id: The product's id.
    """
    return {"name": "teapot", "price": _number(product_id) + 10.5}


def get_stock(product_id: str) -> int:
    """Count a product's units in stock.

    Args:
        product_id: The product's id.
    """
    return _number(product_id) * 31 % 101


def get_successor(product_id: str) -> str:
    """Get the id of the product that replaced this one.

    Args:
        product_id: The product's id.
    """
    return f"P-{(_number(product_id) * 13 + 5) % 9973}"


def read_log(day: int) -> str:
    """Read a day's delivery log.

    Args:
        day: The day's number.
    """
    return _on_time() + "parcel 0000000 LATE\n" * (day % 50 + 1)


@cache
def _on_time():
    return "".join(f"parcel {number:07} sent\n" for number in range(50_000))


def multiply(a: float, b: float) -> float:
    """Multiply two numbers.

    Args:
        a: The first number.
        b: The second number.
    """
    return a * b


TOOLS = [find_customer, get_order, get_product, get_stock, get_successor, read_log, multiply]


def tools(count):
    """The shop's tools, and then as many others as make up the count."""
    return [*TOOLS, *map(branch_tool, range(count - len(TOOLS)))]


def branch_tool(number):
    """One of any number of tools that no goal needs."""

    def count_visits(month: int, channel: str) -> int:
        """Count the visits to one branch in a month.

        Args:
            month: The month, from 1 to 12.
            channel: Either door or phone.
        """
        return number * month

    count_visits.__name__ = count_visits.__qualname__ = f"count_visits_{number}"
    count_visits.__doc__ = count_visits.__doc__.replace("one branch", f"branch {number}")
    return count_visits
