from tests.support.sites import web  # noqa: F401
from tests.support.workspaces import confined, runtime, ssh_options, workspace  # noqa: F401
