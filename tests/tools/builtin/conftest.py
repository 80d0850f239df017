from tests.support.workspaces import confined, runtime, ssh_options, workspace  # noqa: F401
