"""The entry point, which registers every command."""

import typer

from backend.cli.doctor import doctor
from backend.cli.edit import edit
from backend.cli.export import export, pattern
from backend.cli.fit import fit
from backend.cli.generate import blend, encode, generate, mannequin
from backend.cli.import_checkpoint import import_checkpoint
from backend.cli.reconstruct import reconstruct
from backend.cli.remesh import remesh
from backend.cli.runner import run_app
from backend.cli.simulate import simulate
from backend.runtime import configure_process
from backend.server.main import serve

app = typer.Typer(
    help="Generate garments from prompts, sketches and photos.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for command in (
    generate,
    edit,
    encode,
    blend,
    mannequin,
    fit,
    simulate,
    export,
    pattern,
    remesh,
    reconstruct,
    import_checkpoint,
    serve,
    doctor,
):
    app.command()(command)


def main() -> None:
    configure_process()
    run_app(app)
