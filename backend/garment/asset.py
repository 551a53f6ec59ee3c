"""The garment type that every stage of the pipeline takes and returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from backend.body.character import Skeleton
from backend.garment.categories import get_layer
from backend.geometry.mesh import Mesh
from backend.geometry.topology import find_boundary_loops
from backend.materials.material import Material
from backend.materials.style import Style
from backend.patterns.seams import PanelPredictor


class UvLayout(NamedTuple):
    uvs: np.ndarray  # (m, 3, 2) float32 in [0, 1], per face corner
    size: float  # side length of the UV square on the cloth, in the mesh's units
    stretch: np.ndarray  # (m,) largest relative change of length in any direction
    islands: np.ndarray  # (m,) island index of each face

    @classmethod
    def from_uvs(cls, uvs: np.ndarray, size: float) -> "UvLayout":
        """Return the layout of stored `uvs`, whose stretch and islands are not measured."""
        return cls(uvs.astype(np.float32), size, np.zeros(len(uvs)), np.zeros(len(uvs), int))


class SewingPattern(NamedTuple):
    slots: np.ndarray  # (m,) each face's slot of `backend.patterns.slots`
    coordinates: np.ndarray  # (m, 3, 2) in metres on the mannequin: across the grain, and up along it
    seams: np.ndarray  # (3m,) whether each half-edge is sewn to its twin


class Details(NamedTuple):
    """Triangles of k vertices that follow the cloth. `backend.garment.binding` computes their positions."""

    anchors: np.ndarray  # (k, 3) the cloth vertices of the triangle that carries each vertex
    offsets: np.ndarray  # (k, 3) two barycentric coordinates, and the height above that triangle
    faces: np.ndarray  # (t, 3)
    uvs: np.ndarray  # (k, 2) in the cloth's UV space
    materials: np.ndarray  # (t,) indices into the garment's materials
    # The (rows, columns) vertex indices of each collar or hood that stands free.
    sheets: tuple[np.ndarray, ...] = ()
    # The name and the (n, 2) outline, in pattern coordinates, of each piece that is sewn on.
    patches: tuple[tuple[str, np.ndarray], ...] = ()


class SkinWeights(NamedTuple):
    bones: np.ndarray  # (n, 4) indices into the rig's bones
    shares: np.ndarray  # (n, 4) weights of those bones; each row sums to 1

    @classmethod
    def from_matrix(cls, weights: np.ndarray) -> "SkinWeights":
        """Return the four largest of each row of `weights` (n, bones), normalized."""
        weights = np.pad(weights, ((0, 0), (0, max(4 - weights.shape[1], 0))))
        strongest = np.argsort(-weights, axis=1)[:, :4]
        kept = np.take_along_axis(weights, strongest, axis=1)
        return cls(np.where(kept > 0, strongest, 0), kept / kept.sum(axis=1, keepdims=True))

    def to_matrix(self) -> sparse.csr_array:
        row_starts = 4 * np.arange(len(self.bones) + 1)
        return sparse.csr_array((self.shares.ravel(), self.bones.ravel(), row_starts))

    def interpolate_weights(self, interpolation: sparse.csr_array) -> "SkinWeights":
        return self.from_matrix((interpolation @ self.to_matrix()).toarray())


@dataclass(frozen=True)
class GarmentAsset:
    """A garment of n vertices and m triangles, in metres, Y up and facing +Z on mannequin until fitted."""

    mesh: Mesh
    pins: np.ndarray  # (n,) weights in [0, 1] for a cloth simulation's pin group
    category: str = ""
    is_garment: bool = True  # False for shapes that are not worn, which get no UVs and cannot be fitted
    is_raw: bool = False  # the mesher's own triangles, which are not validated and get no UVs
    is_own: bool = False  # an artist's mesh, whose topology and look no stage changes

    # Material, as the prompt names it.
    colour: tuple[float, float, float] | None = None  # sRGB in [0, 1]
    fabric: str | None = None  # a key of `backend.materials.fabrics.FABRICS`
    style: Style | None = None  # None gives bare cloth in a flat colour
    understood: Mapping[str, str] = field(default_factory=dict)  # the attributes that the prompt set
    ignored: tuple[str, ...] = ()  # the prompt's phrases that set none

    # Set by generation.
    latent: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    model_id: str = ""  # the latent space that `latent` belongs to
    # What the model reads back from `latent`, if it has a descriptor head. Measurements are in metres.
    attributes: Mapping[str, str] = field(default_factory=dict)
    measurements: Mapping[str, float] = field(default_factory=dict)
    draws: int = 0  # number of latents sampled until one gave a valid mesh
    timings: Mapping[str, float] = field(default_factory=dict)  # seconds per stage
    panel_predictor: PanelPredictor | None = field(default=None, repr=False)  # the panel field at `latent`

    # Set by unwrapping and by fitting.
    layout: UvLayout | None = None
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)  # vertex group name to (n,) weights
    pattern: SewingPattern | None = None  # None unless the model has a panel field

    # Set from `style`. The first material is the cloth's.
    materials: tuple[Material, ...] = ()
    details: Details | None = None

    # Set by fitting, which moves `mesh` to the character's frame and units.
    canonical_vertices: np.ndarray | None = None  # (n, 3) the same vertices on the mannequin
    weights: SkinWeights | None = None  # None unless the character has a rig
    skeleton: Skeleton | None = None  # None unless that rig came from a glTF file
    scale: float = 1.0  # the character's height divided by the mannequin's
    faults: list[str] = field(default_factory=list)  # validation failures of the fitted mesh

    @property
    def is_fitted(self) -> bool:
        return self.canonical_vertices is not None

    @property
    def layer(self) -> float:
        """A garment is worn over those of a lower layer."""
        return get_layer(self.category, bool(self.style and self.style.is_tucked))

    @property
    def canonical_mesh(self) -> Mesh:
        """The same triangles on the mannequin."""
        vertices = self.canonical_vertices
        return self.mesh if vertices is None else Mesh(vertices, self.mesh.faces)

    @property
    def openings(self) -> int:
        """The number of boundary loops."""
        return len(find_boundary_loops(self.mesh))

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serializable fields, with the vertex and face counts."""
        names: tuple[str, ...] = (
            "category",
            "openings",
            "model_id",
            "draws",
            "timings",
            "colour",
            "fabric",
            "faults",
        )
        names += ("understood", "ignored", "measurements")
        counts = {"vertices": len(self.mesh.vertices), "faces": len(self.mesh.faces)}
        return {name: getattr(self, name) for name in names} | counts


Garment = GarmentAsset  # the name of this type in the Python API
