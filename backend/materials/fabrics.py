"""The fabric presets: cloth physics and surface appearance."""

from typing import NamedTuple


class Fabric(NamedTuple):
    weight: float  # areal density relative to cotton
    tension: float  # tension stiffness of Blender's Cloth at 12 mm edges
    bending: float  # bending stiffness of Blender's Cloth at 12 mm edges
    air: float  # air damping of Blender's Cloth
    roughness: float
    sheen: float


# Append only: .blend files store a preset's index.
FABRICS = {
    "cotton": Fabric(1.0, 20, 0.5, 1.0, 0.9, 0.1),
    "silk": Fabric(0.5, 14, 0.03, 0.8, 0.48, 0.3),
    "denim": Fabric(1.8, 40, 12, 1.2, 0.85, 0.05),
    "wool": Fabric(1.5, 30, 3, 1.2, 1.0, 0.5),
    "leather": Fabric(2.5, 60, 60, 1.4, 0.45, 0.0),
    "jersey": Fabric(1.0, 14, 0.1, 1.0, 0.8, 0.2),
    "rib": Fabric(1.3, 14, 0.6, 1.0, 0.9, 0.3),
    "cable": Fabric(2.0, 22, 4, 1.2, 1.0, 0.4),
    "linen": Fabric(1.0, 26, 1.2, 1.0, 0.9, 0.1),
    "tweed": Fabric(2.0, 34, 6, 1.2, 1.0, 0.2),
    "corduroy": Fabric(1.8, 34, 6, 1.2, 0.9, 0.5),
    "velvet": Fabric(1.6, 24, 0.8, 1.1, 0.8, 1.0),
    "satin": Fabric(0.7, 18, 0.08, 0.8, 0.42, 0.3),
    "chiffon": Fabric(0.4, 14, 0.02, 0.8, 0.7, 0.3),
    "lace": Fabric(0.5, 14, 0.1, 0.6, 0.8, 0.2),
    "quilted": Fabric(1.6, 40, 20, 1.4, 0.4, 0.0),
}
DEFAULT_FABRIC = "cotton"

# Prompt keyword to a key of `FABRICS`.
FABRIC_KEYWORDS = {name: name for name in FABRICS} | {
    "poplin": "cotton", "jeans": "denim", "canvas": "denim", "woollen": "wool", "woolen": "wool",
    "flannel": "wool", "knit": "rib", "knitted": "rib", "ribbed": "rib", "cashmere": "wool", "aran": "cable",
    "suede": "velvet", "velour": "velvet", "lycra": "jersey", "fleece": "jersey", "herringbone": "tweed",
    "cord": "corduroy", "puffer": "quilted", "padded": "quilted", "nylon": "quilted", "sheer": "chiffon",
}  # fmt: skip
