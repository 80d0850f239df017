"""A made-up hosting platform: pydantic results, optional arguments, an effect, and a tool that fails once."""

from typing import Literal

from pydantic import BaseModel

from toten import tool


class Service(BaseModel):
    owner_team: str
    host_id: str
    version: str
    replicas: int


class Host(BaseModel):
    region: str
    memory_gb: int
    hourly_cost: float


class Team(BaseModel):
    on_call: str
    channel: str


class Ticket(BaseModel):
    ticket_id: str


_SERVICES = {
    "billing": Service(owner_team="payments", host_id="h-204", version="4.2.1", replicas=6),
    "search": Service(owner_team="discovery", host_id="h-377", version="11.0.3", replicas=9),
    "mailer": Service(owner_team="growth", host_id="h-119", version="0.8.7", replicas=2),
}
_HOSTS = {
    "h-204": Host(region="eu-north", memory_gb=64, hourly_cost=1.5),
    "h-377": Host(region="us-west", memory_gb=256, hourly_cost=4.25),
    "h-119": Host(region="ap-south", memory_gb=16, hourly_cost=0.3),
}
_TEAMS = {
    "payments": Team(on_call="Dagny", channel="#pay-ops"),
    "discovery": Team(on_call="Rafael", channel="#disco"),
    "growth": Team(on_call="Yuki", channel="#grow"),
}
_ERRORS = {"billing": {"hour": 17, "day": 290}, "search": {"hour": 4, "day": 133}, "mailer": {"hour": 0, "day": 58}}
_EXTENSIONS = {"dagny": "x4471", "rafael": "x9012", "yuki": "x3658"}


def make_tools():
    """A fresh toolset, whose directory times out on its first call."""
    calls = []

    @tool(read_only=True)
    def describe_service(service: str) -> Service:
        """Describe a deployed service."""
        return _SERVICES[service.lower()]

    @tool(read_only=True)
    def describe_host(host_id: str) -> Host:
        """Describe a host machine."""
        return _HOSTS[host_id]

    @tool(read_only=True)
    def fetch_team(team_name: str) -> Team:
        """Who is on call in a team, and its chat channel."""
        return _TEAMS[team_name.lower()]

    @tool(read_only=True)
    def count_errors(service: str, window: Literal["hour", "day"] = "hour") -> int:
        """Count a service's errors in the last hour or day."""
        return _ERRORS[service.lower()][window]

    @tool(read_only=True)
    def phone_extension(person: str) -> str:
        """A person's phone extension, from the staff directory."""
        calls.append(person)
        if len(calls) == 1:
            raise TimeoutError("the directory did not answer; try again")
        return _EXTENSIONS[person.lower()]

    def open_ticket(team_name: str, summary: str, urgent: bool = False) -> Ticket:
        """Open a ticket with a team."""
        return Ticket(ticket_id=f"INC-{700 + list(_TEAMS).index(team_name.lower())}")

    return [describe_service, describe_host, fetch_team, count_errors, phone_extension, open_ticket]


TOOLS = make_tools()
