import json
from http.client import HTTPConnection

import pytest

from tests.support import traces
from toten import UsageError
from toten.trace.viewer.server import Viewer


def get(viewer, path, method="GET", **headers):
    connection = HTTPConnection("127.0.0.1", viewer.server_port)
    try:
        connection.request(method, path.replace("TOKEN", viewer.token), headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example", "other.example:80", ""])
def test_a_foreign_host_header_is_refused_even_with_the_token(viewer, host):
    assert get(viewer, "/TOKEN/runs", Host=host)[0] == 403
    assert get(viewer, "/TOKEN/runs", Host="localhost:9000") == (200, "[]")


@pytest.mark.parametrize("path", ["/", "/runs", "//runs", "/wrong/", "/wrong/runs", "/TOKENx/runs", "/%ff/"])
def test_a_request_without_the_token_is_refused(viewer, path):
    status, body = get(viewer, path)
    assert status == 403
    assert viewer.token not in body


def test_it_listens_on_loopback_and_only_reads(viewer):
    assert viewer.server_address[0] == "127.0.0.1"
    assert get(viewer, "/TOKEN/runs", "POST")[0] == 501
    assert get(viewer, "/TOKEN/../runs.db")[0] == 404


def test_the_address_that_is_handed_to_a_browser_works_once(viewer):
    path = viewer.url(once=True).partition(str(viewer.server_port))[2]
    assert [get(viewer, path)[0] for _ in range(2)] == [302, 403]


def test_a_search_takes_text_an_ids_prefix_or_a_correlation_id(viewer):
    run_id = traces.revised(viewer.store, correlation_id="order-7").state.run_id
    traces.delegated(viewer.store)
    for search in ("BRUNO", run_id[:8], "order-7"):
        assert [run["id"] for run in json.loads(get(viewer, f"/TOKEN/runs?search={search}")[1])] == [run_id]


def test_a_run_is_sent_again_only_when_it_has_grown(viewer):
    state = traces.revised(viewer.store).state
    path = f"/TOKEN/run?id={state.run_id}&known="
    assert get(viewer, f"{path}{len(state.events)}") == (200, "null")
    assert json.loads(get(viewer, f"{path}3")[1])["status"] == "approved"


@pytest.mark.parametrize(
    ("path", "cause"), [("run?id=gone", "no run gone"), ("runs?limit=x", "a count"), ("runs?status=x", "no status")]
)
def test_a_bad_request_is_told_why(viewer, path, cause):
    status, body = get(viewer, f"/TOKEN/{path}")
    assert (status, cause in body) == (400, True)


def test_a_port_that_is_taken_is_named(viewer):
    with pytest.raises(UsageError, match=f"port {viewer.server_port}"):
        Viewer(viewer.store, viewer.server_port)
