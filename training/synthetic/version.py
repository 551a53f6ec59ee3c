"""The version of the code that generates synthetic shapes, by which runs detect stale drapes."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from backend.body.mannequin import MANNEQUIN_PATHS

_ROOT = Path(__file__).parents[2]
_SYNTHETIC_MODULES = (
    "collars",
    "cutouts",
    "designs",
    "garments",
    "kinds",
    "legs",
    "mantles",
    "measurements",
    "objects",
    "relief",
    "skirts",
    "sleeves",
    "support",
    "tops",
)
SOURCE_PATHS = (
    *(_ROOT / f"training/synthetic/{name}.py" for name in _SYNTHETIC_MODULES),
    _ROOT / "training/stages/garments.py",
    _ROOT / "backend/body/landmarks.py",
    _ROOT / "backend/patterns/pattern.py",
    _ROOT / "backend/patterns/triangulation.py",
    *(
        _ROOT / f"backend/simulation/{name}.py"
        for name in ("collisions", "constraints", "sdf_grid", "sewing", "simd", "solver")
    ),
)


@cache
def compute_generator_version(paths: tuple[Path, ...] = SOURCE_PATHS) -> str:
    """Return a hash of the mannequin and of the code in `paths`, without comments, docstrings or layout."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in MANNEQUIN_PATHS.values()))
    for path in paths:
        module = ast.parse(path.read_bytes())
        for node in ast.walk(module):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
                node.body = node.body[1:]
        digest.update(ast.unparse(module).encode())
    return digest.hexdigest()[:16]
