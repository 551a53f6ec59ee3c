"""`python -m backend.server`, which the add-on starts. It equals `surfd serve`."""

import typer

from backend.server.main import serve

typer.run(serve)
