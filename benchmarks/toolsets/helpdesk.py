"""Thin wrappers round a made-up IT helpdesk's REST API."""

from copy import deepcopy
from typing import Any


def make_tools():
    tickets = {
        "HD-812": {"subject": "Screen flickers", "status": "open", "reporter": "fwick", "assignee": "lmoss"},
        "HD-845": {"subject": "VPN drops hourly", "status": "escalated", "reporter": "gtarn", "assignee": "ebrae"},
        "HD-790": {"subject": "Jammed keyboard", "status": "closed", "reporter": "gtarn", "assignee": "lmoss"},
    }
    users = {
        "fwick": {"display": "Fenna Wickerlow", "contact": {"ext": 4471}, "device": "LT-3308", "group": "t-sales"},
        "gtarn": {"display": "Goran Tarnwell", "contact": {"ext": 4826}, "device": "LT-5162", "group": "t-sales"},
        "lmoss": {"display": "Lio Mossgrave", "contact": {"ext": 6039}, "device": "LT-7725", "group": "t-desk"},
        "ebrae": {"display": "Edda Braewick", "contact": {"ext": 6714}, "device": "LT-9041", "group": "t-net"},
    }
    assets = {
        "LT-3308": {"model": "Corvid Air", "ram_gb": 24, "cover": "W-12"},
        "LT-5162": {"model": "Slatebook", "ram_gb": 48, "cover": "W-37"},
        "LT-7725": {"model": "Nimbrel Pro", "ram_gb": 36, "cover": "W-12"},
        "LT-9041": {"model": "Ironleaf", "ram_gb": 96, "cover": "W-37"},
    }
    contracts = {
        "W-12": {"provider": "Mendwell", "end_year": 2031},
        "W-37": {"provider": "Fixhollow", "end_year": 2034},
    }
    teams = {
        "t-sales": {"label": "Field Sales", "lead": "gtarn", "site": "Ashcombe House"},
        "t-desk": {"label": "Desktop Support", "lead": "lmoss", "site": "Pellam Yard"},
        "t-net": {"label": "Networks", "lead": "ebrae", "site": "Quillon Tower"},
    }
    articles = [{"id": "KB-2291", "title": "Setting up the VPN"}, {"id": "KB-3574", "title": "Adding a printer"}]
    throttled = [True]

    def respond(table, key):
        if key not in table:
            return {"error": "not_found"}
        return {"data": {"id": key, **deepcopy(table[key])}}

    def fetch_ticket(key: str) -> dict[str, Any]:
        """GET /tickets/{key}. Subject, status, reporter and assignee. Keys look like HD-123."""
        return respond(tickets, key.upper())

    def query_tickets(q: str = "", status: str | None = None, limit: int = 10) -> list[dict]:
        """Search ticket subjects for q. status may be open, escalated or closed."""
        return [
            {"id": k, **t}
            for k, t in tickets.items()
            if q.lower() in t["subject"].lower() and status in (None, t["status"])
        ][:limit]

    def whois(login: str) -> dict[str, Any]:
        """Directory entry for a login: name, phone extension, laptop and team."""
        return respond(users, login.lower())

    def cmdb(tag: str):
        """Hardware record for an asset tag, including its warranty contract."""
        if throttled and throttled.pop():
            raise OSError("429 Too Many Requests")
        return respond(assets, tag.upper())

    def warranty_info(contract: str) -> dict:
        """Provider and final year of a warranty contract."""
        return respond(contracts, contract.upper())

    def team_info(slug: str) -> dict:
        """Name, lead and building of a team. Slugs look like t-xyz."""
        return respond(teams, slug.lower())

    def kb(keyword: str):
        """Find help articles with a keyword in the title."""
        found = [dict(a) for a in articles if keyword.lower() in a["title"].lower()]
        return {"total": len(found), "hits": found}

    return [fetch_ticket, query_tickets, whois, cmdb, warranty_info, team_info, kb]


TOOLS = make_tools()
