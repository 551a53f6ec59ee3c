"""Error handling for every command-line entry point."""

import sys

import typer

from backend.errors import SurfdError
from backend.io.atomic import OutputExistsError


def run_app(app: typer.Typer) -> None:
    """Run `app` and exit. An error that the user can correct is printed as one line, without a traceback."""
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        if message := error.format_message():
            print("surfd:", *message.split(), file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        sys.exit(f"surfd: {error.filename}: {error.strerror}." if error.filename else f"surfd: {error}")
    except MemoryError:
        sys.exit("surfd: Out of memory; close other programs and try again.")
    except OutputExistsError as error:
        sys.exit(f"surfd: {error} Pass --force to replace it.")
    except SurfdError as error:
        sys.exit(f"surfd: {error}")
