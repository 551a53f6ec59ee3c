import threading
from functools import cache

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import KDTree

from backend.errors import SurfdError
from backend.garment.soundness import find_topology_faults
from backend.geometry.mesh import (
    Mesh,
    compute_corner_angles,
    compute_edge_vectors,
    compute_face_areas,
    compute_lengths,
    normalize_vectors,
)
from backend.geometry.orientation import is_facing_inward
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.sampling import sample_surface_points
from backend.geometry.topology import is_manifold
from backend.meshing import tiles
from backend.progress import ProgressCallback, run_with_heartbeat
from backend.scan import optimization
from backend.scan.cloth import for_cloth
from backend.scan.fields import PaperNetwork, ScanField
from backend.scan.optimization import (
    OBJECT_WEIGHTS,
    PULL_ONLY_WEIGHTS,
    LossWeights,
    Schedule,
    compute_level_set_loss,
    sample_queries,
    train_field,
)
from backend.scan.options import ScanOptions
from backend.scan.preprocessing import compute_principal_axes, prepare_cloud
from backend.scan.quadrics import fit_patches, orient_patches
from backend.scan.reconstruction import Scan, reconstruct
from backend.scan.trimming import mesh_scan
from tests.support.shapes import HEIGHT, QUICK_SETTINGS, RADIUS, rotations, seeds, tube_mesh

few = settings(QUICK_SETTINGS, max_examples=4)
TUBE_AREA = 2 * np.pi * RADIUS * HEIGHT


def tube_points(count: int, seed: int = 0, noise: float = 0.0) -> np.ndarray:
    random = np.random.default_rng(seed)
    return random.normal(sample_surface_points(tube_mesh(400, 2), count, random), noise)


def off_tube(points: np.ndarray) -> np.ndarray:
    return np.abs(np.hypot(points[:, 0], points[:, 2]) - RADIUS)


def flat(places: np.ndarray) -> np.ndarray:
    return np.pad(places, [(0, 0), (0, 1)]).astype(float)


def angle_error(normals: np.ndarray, truth: np.ndarray) -> float:
    return np.degrees(np.sqrt(np.mean(np.arccos(np.abs(np.vecdot(normals, truth)).clip(0, 1)) ** 2)))


@cache
def tube_scan() -> Scan:
    return reconstruct(tube_points(1500))


@few
@given(rotations, seeds, st.sampled_from([1e-3, 1.0, 1e3]), st.sampled_from([0.0, 0.002]))
def test_tube_stays_open_and_in_place(rotation: np.ndarray, seed: int, scale: float, noise: float) -> None:
    place = np.array([512_345.0, 5_403_210.0, 300.0])
    points = tube_points(1500, seed, noise)
    scan = reconstruct(scale * points @ rotation + place)
    mesh = Mesh((scan.mesh.vertices - place) @ rotation.T / scale, scan.mesh.faces)
    assert find_topology_faults(mesh, 2) == [] and not is_facing_inward(mesh)
    assert off_tube(mesh.vertices).mean() < 1e-4 + noise / 2
    assert compute_face_areas(mesh).sum() == pytest.approx(TUBE_AREA, rel=0.03)
    assert np.vecdot(scan.normals @ rotation.T, normalize_vectors(points * [1, 0, 1])).min() > 0.9


@pytest.mark.parametrize("noise", [0, 0.004])
def test_normals_beat_pca_at_its_best(noise: float) -> None:
    random = np.random.default_rng(0)
    x, y = random.random((2, 3000))
    points = random.normal(np.column_stack([x, y, 0.06 * np.sin(14 * x) * np.cos(9 * y)]), noise)
    slopes = 0.84 * np.cos(14 * x) * np.cos(9 * y), -0.54 * np.sin(14 * x) * np.sin(9 * y)
    truth = normalize_vectors(np.column_stack([*slopes, -np.ones(len(x))]))
    around = points[KDTree(points).query(points, 64)[1]]
    frames = [compute_principal_axes(around[:, :k], np.ones((len(x), k)))[1] for k in (6, 10, 16, 25, 40, 64)]
    best = min(angle_error(frame[..., 0], truth) for frame in frames)
    assert angle_error(reconstruct(points).normals, truth) < best


def test_window_stays_open_in_a_wall_of_uneven_density() -> None:
    places = np.random.default_rng(0).random((4000, 2))
    places[:, 0] = (16 ** places[:, 0] - 1) / 15
    wall = flat(places[np.abs(places - 0.5).max(axis=1) > 0.15])
    mesh = reconstruct(wall).mesh
    assert find_topology_faults(mesh, 2) == []
    assert compute_face_areas(mesh).sum() == pytest.approx(1 - 0.3**2, rel=0.07)


@pytest.mark.parametrize("counts", [(8, 8), (30, 30), (16, 160)], ids=["tiny", "grid", "laser lines"])
def test_regular_samples_of_a_plane(counts: tuple[int, int]) -> None:
    scan = reconstruct(flat(np.indices(counts).reshape(2, -1).T / counts))
    assert find_topology_faults(scan.mesh, 1) == []
    assert compute_face_areas(scan.mesh).sum() == pytest.approx(1, rel=0.15)
    assert np.abs(scan.normals[:, 2]).min() > 0.999


def test_one_sided_strip_is_covered() -> None:
    turn, across = np.random.default_rng(0).uniform([0, -0.3], [2 * np.pi, 0.3], (3000, 2)).T
    radius = 1 + across * np.cos(turn / 2)
    points = np.column_stack([radius * np.cos(turn), radius * np.sin(turn), across * np.sin(turn / 2)])
    scan = reconstruct(points)
    assert is_manifold(scan.mesh) and scan.to_dict()["pieces"] == 1
    assert np.quantile(ClosestPointQuery(*scan.mesh)(points)[0], 0.95) < 0.1 * scan.spacing
    assert compute_face_areas(scan.mesh).sum() == pytest.approx(2 * np.pi * 0.6, rel=0.05)


def test_outliers_duplicates_and_gaps_are_tolerated() -> None:
    clean = tube_points(1500)
    strays = np.random.default_rng(1).uniform(-0.6, 0.6, (30, 3))
    unusable = [[np.nan, 0, 0], [0, np.inf, 0], [3e38, 0, 0]]
    scan = reconstruct(np.concatenate([unusable, clean, clean[:500], strays, [[1e7, 1e7, 0]] * 40]))
    assert find_topology_faults(scan.mesh, 2) == []
    assert np.quantile(off_tube(scan.mesh.vertices), 0.99) < 0.001
    assert np.isnan(scan.normals[:3]).all()
    assert compute_lengths(scan.normals[3:]) == pytest.approx(1)
    assert angle_error(scan.normals[3:1503], normalize_vectors(clean * [1, 0, 1])) < 2


def test_tiles_leave_no_seams(monkeypatch: pytest.MonkeyPatch) -> None:
    whole = tube_scan()
    monkeypatch.setattr(optimization, "MAX_POINTS_PER_TILE", 400)
    monkeypatch.setattr(tiles, "MAX_SEEDS_PER_TILE", 400)
    tiled = reconstruct(tube_points(1500))
    assert find_topology_faults(tiled.mesh, 2) == []
    assert ClosestPointQuery(*whole.mesh)(tiled.mesh.vertices)[0].max() < 0.02 * whole.spacing


def test_large_cloud_is_downsampled(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("backend.scan.preprocessing.MAX_FITTED_POINTS", 1500)
    points = tube_points(20_000)
    assert len(prepare_cloud(points).points) <= 1500
    scan = reconstruct(points)
    assert find_topology_faults(scan.mesh, 2) == [] and len(scan.mesh.vertices) < 3000
    assert angle_error(scan.normals, normalize_vectors(points * [1, 0, 1])) < 1


def test_spurious_surface_over_an_opening_is_removed() -> None:
    class Ball(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.radius = torch.nn.Parameter(torch.tensor(0.5))

        def forward(self, points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
            offsets = points.norm(dim=1) - self.radius
            return offsets.abs(), offsets.sign()[:, None] * points

    random = np.random.default_rng(0)
    points = normalize_vectors(random.normal(size=(1500, 3))) / 2
    patches = orient_patches(fit_patches(points[points[:, 1] < 0.42], random, lambda done: None))
    mesh = mesh_scan(ScanField(Ball(), patches), 0.025, lambda done: None)
    assert find_topology_faults(mesh, 1) == []
    assert compute_face_areas(mesh).sum() == pytest.approx(0.92 * np.pi, rel=0.02)


def test_same_points_in_any_order_give_the_same_mesh() -> None:
    backwards = reconstruct(tube_points(1500)[::-1])
    assert np.array_equal(backwards.mesh.vertices, tube_scan().mesh.vertices)
    assert backwards.normals[::-1] == pytest.approx(tube_scan().normals, abs=1e-6)


def test_upsampled_points_cover_the_surface() -> None:
    dense = tube_scan().upsample(20_000)
    assert dense.shape == (20_000, 3)
    assert off_tube(dense).mean() < 1e-4
    assert KDTree(dense).query(tube_points(500, seed=1))[0].mean() < 0.2 * tube_scan().spacing


def test_cloth_is_even_and_keeps_its_openings() -> None:
    cloth = for_cloth(tube_scan().mesh, 0.012)
    assert find_topology_faults(cloth, 2) == []
    assert np.median(compute_lengths(compute_edge_vectors(cloth))) == pytest.approx(0.012, rel=0.2)
    assert np.degrees(np.quantile(compute_corner_angles(cloth).min(axis=1), 0.01)) > 20
    assert len(for_cloth(tube_scan().mesh).vertices) == pytest.approx(12_000, rel=0.25)
    with pytest.raises(SurfdError, match="edge_length must be in"):
        for_cloth(tube_scan().mesh, 12.0)


@pytest.mark.parametrize(
    ("points", "complaint"),
    [
        (np.zeros((100, 2)), r"shape \(n, 3\)"),
        (np.zeros((0, 3)), "there are 0"),
        (np.ones((500, 3)), "there are 1"),
        (np.full((500, 3), np.nan), "there are 0"),
        (np.arange(500.0)[:, None] * [1, 2, 3], "on a line"),
        (np.concatenate([tube_points(200), tube_points(200) + 1e5]), "each alone"),
        (np.broadcast_to(0.0, (20_000_001, 3)), "the limit is"),
    ],
)
def test_degenerate_clouds_are_rejected(points: np.ndarray, complaint: str) -> None:
    with pytest.raises(SurfdError, match=complaint):
        reconstruct(points)


@few
@given(seeds, st.integers(60, 400))
def test_shapeless_cloud_still_gives_a_manifold(seed: int, count: int) -> None:
    assert is_manifold(reconstruct(np.random.default_rng(seed).random((count, 3))).mesh)


def test_progress_rises_to_one_on_the_callers_thread() -> None:
    heard = []
    reconstruct(tube_points(300), progress=lambda _, done: heard.append((done, threading.get_ident())))
    assert heard == sorted(heard) and heard[-1][0] == 1
    assert {thread for _, thread in heard} == {threading.get_ident()}


def test_progress_is_reported_during_a_long_step_and_can_cancel() -> None:
    beats, reached = [], []
    enough = threading.Event()

    def work(report: ProgressCallback) -> None:
        report("fitting", 0.5)
        reached.append(enough.wait(30))
        while True:
            report("fitting", 0.6)

    def progress(stage: str, done: float) -> None:
        beats.append(done)
        if len(beats) == 3:
            enough.set()
            raise InterruptedError

    with pytest.raises(InterruptedError):
        run_with_heartbeat(work, progress)
    assert beats == [0.5] * 3 and reached == [True]


def test_each_loss_has_the_papers_value() -> None:
    def bent(points: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Half a unit from everything; its gradient is +Z from a height of 1, and +X below."""
        return torch.full((len(points),), 0.5), torch.eye(3)[torch.where(points[:, 2] < 1, 0, 2)]

    query, target = torch.tensor([[0.0, 0, 1]]), torch.tensor([[0.75, 0, 0]])
    choices = PULL_ONLY_WEIGHTS, LossWeights(1, 0, 0), LossWeights(0, 1, 0), LossWeights(0, 0, 1)
    pull, *others = (
        compute_level_set_loss(bent, query, target, target, weights, 1).item() for weights in choices
    )
    assert pull == pytest.approx(np.hypot(0.75, 0.5))
    assert np.subtract(others, pull) == pytest.approx([np.exp(-5), 0.5, 1 - 0.8], abs=1e-6)


def test_queries_spread_by_a_quarter_of_the_fiftieth_neighbour() -> None:
    points = flat(np.indices((60, 60)).reshape(2, -1).T)
    queries, targets = sample_queries(points, 36_000, np.random.default_rng(0))
    assert len(queries) == 36_000
    assert queries[:, 2].std() == pytest.approx(0.25 * np.sqrt(17), rel=0.1)
    assert np.array_equal(targets[:, :2], queries[:, :2].round().clip(0, 59))


def test_training_brings_the_patches_closer_to_a_creased_surface() -> None:
    x, y = np.random.default_rng(0).random((2, 6000))
    points, unseen = np.split(np.column_stack([x, y, np.abs(x % 0.2 - 0.1)]), [1500])
    cloud = prepare_cloud(points)
    choices = ScanOptions(steps=0), ScanOptions(constraints=False), ScanOptions()
    fields = (optimization.fit_field(cloud, options, lambda done: None) for options in choices)
    untrained, pulled, constrained = (field(cloud.to_local(unseen))[:, 0].mean() for field in fields)
    assert constrained < pulled < untrained


def test_paper_presets_are_the_published_ones() -> None:
    schedule = optimization.build_paper_schedule(ScanOptions("paper"))
    assert schedule == Schedule(
        40_000, optimization.LossWeights(0.002, 0.1, 0.01), 1e-3, 1000, 5000, 1_000_000
    )
    assert [schedule.compute_rate_factor(step) for step in (499, 1000, 20_500, 40_000)] == pytest.approx(
        [0.5, 1, 0.5, 0]
    )
    assert optimization.build_paper_schedule(ScanOptions("paper-scene")) == Schedule(
        100_000, optimization.LossWeights(0.001, 0.01, 0.0001)
    )
    layers = PaperNetwork(torch.Generator()).hidden
    assert [layer.out_features for layer in layers] == [256, 256, 256, 253, 256, 256, 256, 256]


def test_paper_network_learns() -> None:
    points = prepare_cloud(tube_points(500)).points
    network = PaperNetwork(torch.Generator().manual_seed(0))
    before = network(torch.tensor(points).float())[0].mean().item()
    schedule = Schedule(40, OBJECT_WEIGHTS, warm_up_steps=5, batch_size=64, queries=5000)
    train_field(network, points, schedule, np.random.default_rng(0), lambda done: None)
    assert network(torch.tensor(points).float())[0].mean().item() < before / 3
