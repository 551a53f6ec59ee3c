"""A garment file as a modelling program writes it. This needs only NumPy, so add-on tests can use it."""

import numpy as np


def write_quad_skirt(path):
    """Write two unwelded panels of quads and a loose button, with UVs and materials: Z up, in centimetres."""
    rows, columns = 14, 17
    u, v = np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows))
    indices = np.arange(rows * columns).reshape(rows, columns)
    quads = np.stack(
        [indices[:-1, :-1], indices[1:, :-1], indices[1:, 1:], indices[:-1, 1:]], axis=2
    ).reshape(-1, 4)
    lines = [f"mtllib {path.stem}.mtl", *(f"vt {a:.4f} {b:.4f}" for a, b in zip(u.flat, v.flat, strict=True))]
    for panel, name in enumerate(("back", "front")):
        angles, radii = np.pi * (u + panel), 13 + 14 * v**0.6
        points = np.stack([radii * np.cos(angles) + 300, 0.8 * radii * np.sin(angles), -50 * v], axis=2)
        lines += [
            f"o {name}",
            f"usemtl {name}",
            *(f"v {x:.4f} {y:.4f} {z:.4f}" for x, y, z in points.reshape(-1, 3)),
        ]
        lines += [
            "f " + " ".join(f"{index + panel * u.size}/{index}" for index in quad) for quad in quads + 1
        ]
    lines += [f"v {300 + x} -17.5 {z - 10}" for x, z in ((0, 0), (1, 0), (1, 1), (0, 1))]
    path.write_text("\n".join([*lines, "f -4/1 -3/2 -2/3 -1/4", ""]))
    path.with_suffix(".mtl").write_text("newmtl front\nKd 1 0 0\nnewmtl back\nKd 0 0 1\n")
    return path
