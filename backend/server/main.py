"""The `surfd serve` command."""

import json
import os
import secrets
import socket
import tempfile
from pathlib import Path
from typing import Annotated

import typer


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="Loopback port; 0 selects a free one.")] = 8747,
    connection_file: Annotated[
        Path | None, typer.Option(dir_okay=False, help="JSON file that receives the port and the token.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="Model pack directory. Default: the shipped pack.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda, cuda:N or mps. Default: the fastest.")
    ] = None,
    idle_minutes: Annotated[
        float, typer.Option(min=0, help="Unload the model after this many idle minutes; 0 disables it.")
    ] = 10,
) -> None:
    """Serve the Blender add-on, or any HTTP client on this machine."""
    # Deferred, so that the other commands start without these imports.
    import uvicorn

    from backend.server.app import create_app
    from backend.server.handlers import RequestHandler
    from backend.server.jobs import JobQueue
    from backend.server.worker import Worker

    token = secrets.token_urlsafe(32)
    queue = JobQueue(Worker(RequestHandler(model, device)), idle_timeout=idle_minutes * 60 or None)
    app = create_app(queue, token)
    try:
        listener = socket.create_server(("127.0.0.1", port))
        port = listener.getsockname()[1]
        connection_file = connection_file or Path(typer.get_app_dir("surfd")) / f"server-{port}.json"
        _write_private_file(connection_file, json.dumps({"port": port, "token": token}))
    except OSError as error:
        raise SystemExit(f"The server cannot start: {error}. Choose another port or file.") from error
    typer.echo(f"Listening on 127.0.0.1:{port}. The token is in {connection_file}")
    uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none")).run(sockets=[listener])


def _write_private_file(path: Path, text: str) -> None:
    """Write `text` to `path` atomically, readable by the current user only."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary_path = tempfile.mkstemp(dir=path.parent)
    with os.fdopen(descriptor, "w") as file:
        file.write(text)
    Path(temporary_path).replace(path)
