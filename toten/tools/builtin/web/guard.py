"""Keeps requests whose address a model chose away from this machine and its networks."""

import os
import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Any

import aiohttp
from yarl import URL

from toten.errors import UsageError
from toten.tools.builtin.http import RequestFailed, Response, request

ALLOW_VARIABLE = "TOTEN_WEB_ALLOW"

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# Python calls these global. The first is set aside for protocols, and the second is Azure's host agent.
_INTERNAL = (IPv4Network("192.0.0.0/24"), IPv4Network("168.63.129.16/32"))


def is_public(address: IPv4Address | IPv6Address) -> bool:
    """Whether an address is on the open internet. One that wraps an IPv4 address is judged by that."""
    if isinstance(address, IPv4Address):
        return address.is_global and not address.is_multicast and not any(address in each for each in _INTERNAL)
    wrapped = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.ipv4_mapped or address.sixtofour
    return is_public(wrapped) if wrapped else address in _GLOBAL_UNICAST and address.is_global


class Guard:
    """`allow` lists hosts, with or without a port, and networks. `None` takes them from the environment."""

    def __init__(self, allow: Iterable[str] | None) -> None:
        if isinstance(allow, str):
            raise UsageError(f"allow takes a list of hosts and networks, such as [{allow!r}]")
        self._networks: list[IPv4Network | IPv6Network] = []
        self._hosts: set[tuple[str | None, int | None]] = set()
        for entry in os.environ.get(ALLOW_VARIABLE, "").replace(",", " ").split() if allow is None else allow:
            try:
                self._networks.append(ip_network(entry, strict=False))
            except ValueError:
                self._hosts.add(_host_and_port(entry))

    async def request(self, method: str, url: URL, **content: Any) -> Response:
        """One request. The check is made as each socket is, so no second look-up can change where it leads."""
        host = (url.raw_host or "").lower()
        named = bool(self._hosts & {(host, None), (host, url.port)})
        refused: list[str] = []

        def open_socket(found: aiohttp.AddrInfoType) -> socket.socket:
            family, kind, protocol, _, place = found
            address = ip_address(place[0])
            if not (named or is_public(address) or any(address in network for network in self._networks)):
                refused.append(str(address))
                raise PermissionError(f"{address} is not public")
            return socket.socket(family, kind, protocol)

        connector = aiohttp.TCPConnector(resolver=aiohttp.ThreadedResolver(), socket_factory=open_socket)
        try:
            return await request(method, url, connector, **content)
        except RequestFailed as error:
            if not refused or "is not public" not in str(error):
                raise
        raise PermissionError(
            f"{host} is at {refused[0]}, which is not a public address. Only the user can allow it, "
            f"in {ALLOW_VARIABLE} or with allow=."
        )


def _host_and_port(entry: str) -> tuple[str | None, int | None]:
    try:
        url = URL(f"//{entry}")
        if url.raw_host and url.path_qs in ("", "/") and "*" not in entry and "@" not in entry:
            return url.raw_host, url.explicit_port
    except ValueError:
        pass
    raise UsageError(f'Cannot allow "{entry}"; give a host, host:port or network, such as localhost:8000 or 10.0.0.0/8')
