"""Runs of every kind that a reader of traces meets."""

import asyncio
import time

from toten import AgenticLoop, Plan, Verdict, tool
from toten.testing import ScriptedModel, tool_call

HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\"><!-- \x1b[2J\x1b]0;hacked\x07\x9b [bold]$data\u202e"
APPROVE = Verdict("approve")


@tool(read_only=True)
def find_customer(name: str) -> dict:
    return {"id": 9007199254740993, "name": name, "last_order_id": 1042}


@tool(read_only=True)
def get_order(order_id: int) -> dict:
    return {"id": order_id, "items": [{"sku": "kettle", "count": 2}, {"sku": "toaster", "count": 1}]}


@tool(read_only=True)
async def get_price(sku: str) -> float:
    return {"kettle": 129.0, "toaster": 119.0}[sku]


@tool(read_only=True)
def get_weather(city: str) -> str:
    return "rain"


@tool(read_only=True, untrusted="the courier")
def track(order_id: int) -> str:
    return "Lost in transit."


@tool(needs_approval=True)
def refund(order_id: int, amount: float) -> str:
    return f"Refunded {amount}"


@tool(read_only=True)
async def echo(value):
    return value


@tool(read_only=True)
async def fussy(number: int) -> int:
    if number % 1000 == 777:
        raise ValueError(f"{number} is unlucky")
    return number


TOOLS = [find_customer, get_order, get_price, get_weather, track, refund, echo, fussy]
LOOK_UP = ['customer = find_customer(name="Bruno")', "order = get_order(order_id=customer.last_order_id)"]
PRICES = "prices = [get_price(sku=item.sku) * item.count for item in order.items]"


def loop_of(*replies, tools=(), **settings):
    return AgenticLoop(ScriptedModel(replies), [*TOOLS, *tools], **settings)


def revised(store=None, **options):
    """Two iterations, with a plan that is sent back and a call that the answer does not use."""
    return loop_of(
        Plan(["order = get_orders()"], "order"),
        Plan([*LOOK_UP, 'prices = get_price(sku="kettle")'], "prices", "Find the order, then its price."),
        Verdict("revise", feedback="The toaster is missing."),
        Plan([PRICES, 'weather = get_weather(city="Oslo")'], "sum(prices)"),
        APPROVE,
        store=store,
    ).run("What did Bruno's last order cost?", **options)


def delegated(store=None):
    """A subagent, in whose run is an open step."""
    replies = [Plan(['p = task("Find the price")'], "p"), tool_call("get_price", sku="kettle"), "It is 129.", APPROVE]
    clerk = AgenticLoop(ScriptedModel(replies), [get_price], name="clerk", description="Knows prices.")
    return loop_of(Plan(['said = clerk("Price the kettle")'], "said"), APPROVE, tools=[clerk], store=store).run("Ask.")


def paused(store=None):
    """The loop, and its run that waits to refund on a courier's word."""
    plan = Plan(["parcel = track(order_id=7)", "paid = refund(order_id=7, amount=5) if parcel else None"], "paid")
    loop = loop_of(plan, APPROVE, store=store)
    return loop, loop.run("Refund order 7 if it is lost.")


def hostile(store=None):
    """Markup and escapes wherever text can go."""

    def broken() -> str:
        raise ValueError(HOSTILE)

    return loop_of(
        Plan([HOSTILE], "1"),
        Plan([f"said = echo(value={HOSTILE!r})", "both = echo(value={said: [said]})", "no = broken()"], "1", HOSTILE),
        Plan([], "said"),
        Verdict("revise", HOSTILE, HOSTILE),
        Plan([], "said + note"),
        APPROVE,
        tools=[broken],
        store=store,
    ).run(HOSTILE, {"note": HOSTILE, HOSTILE: 1}, correlation_id="<b>[bold]</b>")


def many(calls, store=None):
    plan = Plan([f"found = [attempt(fussy(number=n)) for n in range({calls})]"], "len(found)")
    return loop_of(plan, APPROVE, store=store).run("Count.")


def held(store, release):
    """A loop whose run waits in its second step until the event is set."""

    async def wait() -> str:
        while not release.is_set():
            await asyncio.sleep(0.01)
        return "released"

    return loop_of(Plan(["first = echo(value=1)", "second = wait()"], "second"), APPROVE, tools=[wait], store=store)


def until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)
