"""The connection to Temporal."""

import asyncio
from functools import cache

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError

from toten.errors import UsageError
from toten.trace.secrets import protect_key

PATIENCE_SECONDS = 10


async def connect(address: str) -> Client:
    """A client for `host:port`. The namespace, TLS and any key come from Temporal's own variables and profiles."""
    try:
        settings = ClientConfig.load_client_connect_config()
        settings["target_host"] = address
        protect_key(settings.get("api_key"))
        async with asyncio.timeout(PATIENCE_SECONDS):
            client = await Client.connect(**settings, runtime=_runtime())
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=client.namespace))
    except RPCError as error:
        raise UsageError(f"Temporal at {address} refused: {error.message}") from None
    except (RuntimeError, ValueError, TimeoutError) as error:
        cause = str(error) or "no answer"
        raise UsageError(f"Cannot reach Temporal at {address}; give a running server's HOST:PORT ({cause})") from None
    return client


@cache
def _runtime() -> Runtime:
    """One that reports nothing about this machine, and keeps its retries off the terminal."""
    logging = LoggingConfig(TelemetryFilter(core_level="ERROR", other_level="ERROR"))
    return Runtime(telemetry=TelemetryConfig(logging), worker_heartbeat_interval=None, disable_environment_info=True)
