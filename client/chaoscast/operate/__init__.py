"""The commands that run or administer a service. They import the server's packages only when they run."""

import typer

from chaoscast.operate import backups, keys, services

_PANEL = "Run a service"

commands = typer.Typer()
for _command in (services.serve, services.api, services.worker, services.migrate, backups.backup, backups.restore):
    commands.command(rich_help_panel=_PANEL)(_command)
commands.add_typer(keys.commands, name="keys", rich_help_panel=_PANEL)
