from tests.support.wire_server import wire_fixture  # noqa: F401
