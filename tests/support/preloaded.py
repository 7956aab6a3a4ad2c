"""What a forked `goalkeeper` process finds done already. Only the process that they are forked from imports it."""

from typer.main import get_command

import goalkeeper.runtime.leader.operator
import goalkeeper.runtime.worker.process  # noqa: F401
from goalkeeper.cli.main import app
from goalkeeper.core.engine import Engine
from goalkeeper.core.model.settings import Settings

COMMAND = get_command(app)
Engine(Settings())  # the first one builds serialisers that all share
