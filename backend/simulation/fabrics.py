"""The physical properties of the fabrics, in SI units."""

from typing import NamedTuple


class FabricPhysics(NamedTuple):
    density: float  # kg/m²
    warp: float  # tensile stiffness along the grain, N/m
    weft: float  # across the grain
    bias: float  # at 45° to the grain, where a weave shears
    bending: float  # N·m; above a swatch's, since hems and seams stiffen a garment
    friction: float = 0.18  # Coulomb coefficient against skin and other cloth


# The keys are those of `backend.materials.fabrics.FABRICS`.
FABRIC_PHYSICS = {
    "cotton": FabricPhysics(0.15, 2000, 1500, 300, 4e-05),
    "silk": FabricPhysics(0.07, 1200, 1000, 100, 8e-06, 0.1),
    "denim": FabricPhysics(0.4, 5000, 3500, 1200, 0.00032, 0.2),
    "wool": FabricPhysics(0.3, 2000, 1500, 400, 0.00016, 0.2),
    "leather": FabricPhysics(0.6, 6000, 6000, 6000, 0.0008, 0.2),
    "jersey": FabricPhysics(0.18, 400, 250, 250, 3.6e-05),
    "rib": FabricPhysics(0.25, 500, 250, 300, 8e-05, 0.2),
    "cable": FabricPhysics(0.4, 800, 400, 400, 0.00024, 0.2),
    "linen": FabricPhysics(0.18, 3000, 2500, 300, 8e-05),
    "tweed": FabricPhysics(0.4, 3000, 2500, 600, 0.00032, 0.2),
    "corduroy": FabricPhysics(0.35, 3500, 2500, 700, 0.00024, 0.2),
    "velvet": FabricPhysics(0.3, 2000, 1500, 300, 7e-05, 0.2),
    "satin": FabricPhysics(0.12, 1800, 1200, 150, 2.4e-05, 0.1),
    "chiffon": FabricPhysics(0.05, 600, 500, 60, 4e-06, 0.15),
    "lace": FabricPhysics(0.08, 400, 300, 100, 1.4e-05),
    "quilted": FabricPhysics(0.3, 3000, 3000, 1000, 0.0006, 0.15),
}
