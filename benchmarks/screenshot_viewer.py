"""Saves a picture of the viewer, on runs of a scripted model: python benchmarks/screenshot_viewer.py IMAGE"""

import argparse
import shutil
import threading
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from toten import AgenticLoop, Allow, Plan, Verdict, open_store, tool
from toten.testing import ScriptedModel
from toten.trace.viewer.server import Viewer

PRICES = {"kettle": 129.0, "toaster": 119.0}


def after(seconds, value):
    time.sleep(seconds)
    return value


@tool(read_only=True)
def find_customer(name: str) -> dict:
    return after(0.12, {"name": name, "last_order_id": 1042})


@tool(read_only=True)
def get_order(order_id: int) -> dict:
    return after(0.16, {"id": order_id, "items": [{"sku": "kettle", "count": 2}, {"sku": "toaster", "count": 1}]})


@tool(read_only=True)
def get_price(sku: str) -> float:
    return after(len(sku) / 40, PRICES[sku])


@tool(read_only=True)
def get_policy() -> str:
    return after(0.1, "Refunds above 100 need approval.")


@tool(needs_approval=True)
def refund(order_id: int, amount: float) -> dict:
    return after(0.2, {"refunded": amount, "receipt": "R-2291"})


def loop_of(store, *replies):
    model = ScriptedModel([lambda _, reply=reply: after(0.3, reply) for reply in replies])
    tools = [find_customer, get_order, get_price, get_policy, refund]
    return AgenticLoop(model, tools, store=store)


def fill(store):
    approve = Verdict("approve")
    look_up = ['customer = find_customer(name="Bruno")', "order = get_order(customer.last_order_id)"]
    loop_of(store, Plan(["price = get_price('kettle')"], "price"), approve).run("What does the kettle cost?")
    loop_of(store, Plan([], "give_up('No tool changes an address.')")).run("Send order 1042 to Bruno's office.")
    loop_of(store, Plan(["paid = refund(1017, 240.0)"], "paid")).run("Refund 240 on order 1017.")
    loop_of(store, Plan(look_up, "len(order.items)"), approve).run("How many products were in Bruno's last order?")
    pricing = "prices = [get_price(i.sku) * i.count for i in order.items]"
    loop = loop_of(
        store,
        Plan([*look_up, "policy = get_policy()"], "order.id"),
        Verdict("revise", feedback="The order was found, but nothing was refunded."),
        Plan([pricing, "paid = refund(order.id, sum(prices))"], 'f"Refunded {paid.refunded}, receipt {paid.receipt}."'),
        Verdict("approve", "The refund covers both products, and a person allowed it."),
    )
    waiting = loop.run("Refund Bruno's last order in full.")
    loop.resume(waiting.state, decisions={waiting.pending[0].id: Allow()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", type=Path)
    parser.add_argument("--width", type=int, default=1440)
    parser.add_argument("--height", type=int, default=1080)
    parser.add_argument("--dark", action="store_true")
    given = parser.parse_args()
    fill(store := open_store(":memory:"))
    with Viewer(store) as viewer, sync_playwright() as playwright:
        threading.Thread(target=viewer.serve_forever, daemon=True).start()
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        viewport = {"width": given.width, "height": given.height}
        tab = browser.new_page(viewport=viewport, color_scheme="dark" if given.dark else "light")
        tab.goto(viewer.url())
        tab.get_by_text("Where it came from").click()
        tab.screenshot(path=given.image)
        viewer.shutdown()


if __name__ == "__main__":
    main()
