import json
from collections.abc import Callable
from pathlib import Path

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pypcd4 import Encoding, PointCloud
from scipy.spatial.transform import Rotation

from backend.cli.reconstruct import reconstruct
from backend.errors import SurfdError
from backend.garment.soundness import find_topology_faults
from backend.geometry.mesh import Mesh, compute_lengths
from backend.geometry.proximity import ClosestPointQuery
from backend.geometry.sampling import sample_surface_points
from backend.io.gltf_document import open_gltf
from backend.io.meshes import read_shape, read_welded_mesh, write_ply
from backend.io.point_clouds import POINT_SUFFIXES, write_points
from backend.scan.reading import read_cloud, read_coloured_cloud
from tests.support.shapes import QUICK_SETTINGS, seeds, tube_mesh

UTM = np.array([512_345.0, 5_403_210.0, 300.0])
POINTS = np.random.default_rng(0).normal(UTM, 10, (60, 3)).round(3)


def read_text(folder: Path, text: str, encoding: str = "utf-8") -> np.ndarray:
    (folder / "cloud.TXT").write_bytes(text.encode(encoding))
    return read_cloud(folder / "cloud.TXT")


@pytest.mark.parametrize("separator", [" ", "   ", "\t", ",", ", ", ";", "|"])
@QUICK_SETTINGS
@given(
    seed=seeds,
    above=st.sampled_from(["", "60", "Scan of the hall, 3 March", "# units: m", "//X|Y|Z|R|G|B"]),
    extras=st.sampled_from([[], ["0", "0", "0"], ["255", "wall"]]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    decimal_comma=st.booleans(),
)
def test_text_format_variants(
    tmp_path_factory: pytest.TempPathFactory,
    separator: str,
    seed: int,
    above: str,
    extras: list[str],
    newline: str,
    encoding: str,
    decimal_comma: bool,
) -> None:
    points = np.random.default_rng(seed).normal(size=(60, 3)) * 10.0 ** (seed % 12 - 6)
    rows = [separator.join([*map(str, point), *extras]) for point in points]
    if decimal_comma and "," not in separator:
        rows = [row.replace(".", ",") for row in rows]
    text = newline.join([above.replace("|", separator), *rows, separator * 2, ""])
    assert np.array_equal(read_text(tmp_path_factory.mktemp("text"), text, encoding), points)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("id,Z,Y,X", "{n},{z},{y},{x}"),
        ("x,y,z\n-,-,-", '"{x:,}","{y:,}",{z}'),
        (",x,y,z", "{n},{x},{y},{z}"),
        ('"Northing (m)";"Easting (m)";"Höhe";"Elevation"', '"{y}";"{x}";"7";"{z}"'),
        ("# time x [m] y [m] z [m]", "0.5 {x} {y} {z}"),
        ("", "{n},{x},{y},{z},kerb"),
        ("", "P{n} {x} {y} {z}"),
    ],
)
def test_columns_are_found(tmp_path: Path, header: str, row: str) -> None:
    rows = [row.format(n=n, x=x, y=y, z=z) for n, (x, y, z) in enumerate(POINTS, 1)]
    assert np.array_equal(read_text(tmp_path, "\n".join([header, *rows])), POINTS)


def test_missing_values_keep_their_rows(tmp_path: Path) -> None:
    points = read_text(tmp_path, "x,y,z\n1,2,3\n4,,6\nNaN,nan,nan\nNA,NA,NA\n7,8,9\n")
    assert np.isfinite(points).all(axis=1).tolist() == [True, False, False, False, True]


@pytest.mark.parametrize("row", ["4 5", "4 5 six", "4.1.2 5 6"])
def test_damaged_row_is_named(tmp_path: Path, row: str) -> None:
    with pytest.raises(SurfdError, match="Line 2 of"):
        read_text(tmp_path, f"1 2 3\n{row}\n7 8 9\n")


def write_las(points: np.ndarray, path: Path) -> None:
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.offsets, header.scales = UTM, np.full(3, 0.001)
    data = laspy.LasData(header)
    data.xyz = points
    data.write(path)


def write_pcd(points: np.ndarray, path: Path) -> None:
    PointCloud.from_points(points, ("x", "y", "z"), [np.float64] * 3).save(path, Encoding.BINARY_COMPRESSED)


def write_obj(points: np.ndarray, path: Path) -> None:
    path.write_text("vn 0 0 0\n" + "".join(f"v {x} {y} {z} 1 0 0\n" for x, y, z in points) + "f 9 3 1\n")


WRITERS: dict[str, Callable[[np.ndarray, Path], None]] = {
    **dict.fromkeys(POINT_SUFFIXES, lambda points, path: write_points(np.hstack([points, 0 * points]), path)),
    **{".las": write_las, ".laz": write_las, ".pcd": write_pcd, ".obj": write_obj},
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_keeps_order_and_precision(tmp_path: Path, suffix: str) -> None:
    path = tmp_path / f"cloud{suffix.upper()}"
    WRITERS[suffix](POINTS, path)
    assert read_cloud(path) == pytest.approx(POINTS, abs=1e-6, rel=0)


@pytest.mark.parametrize("suffix", [".ply", ".npy", ".las", ".laz", ".pcd"])
@pytest.mark.parametrize("share", [0, 0.1, 0.8])
def test_truncated_file_is_rejected(tmp_path: Path, suffix: str, share: float) -> None:
    path = tmp_path / f"cloud{suffix}"
    WRITERS[suffix](POINTS, path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(SurfdError, match="Cannot read"):
        read_cloud(path)


@pytest.fixture
def depth_maps(tmp_path: Path) -> Path:
    """Twelve views of a ball of radius 0.5 at (1, 2, 3), in millimetres."""
    (tmp_path / "Depth").mkdir()
    (tmp_path / "intrinsics.txt").write_text("60 0 23.5\n0 50 19.5\n0 0 1\n")
    rows, columns = np.indices((40, 48))
    slant = ((columns - 23.5) / 60) ** 2 + ((rows - 19.5) / 50) ** 2 + 1
    inside = 4 - 3.75 * slant
    depth = np.where(inside > 0, (2 - np.sqrt(inside.clip(0))) / slant, 0)
    poses = np.tile(np.eye(4), (12, 1, 1))
    for number, turn in enumerate(Rotation.create_group("T").as_matrix()):
        poses[number, :3] = np.column_stack([turn, [1, 2, 3] - 2 * turn[:, 2]])
        Image.fromarray((1000 * depth).round().astype(np.uint16)).save(tmp_path / f"Depth/{number}.png")
    np.savetxt(tmp_path / "poses.txt", poses.reshape(-1, 4))
    return tmp_path


def test_depth_maps_fuse_into_the_world(depth_maps: Path) -> None:
    points = read_cloud(depth_maps) - [1, 2, 3]
    assert compute_lengths(points) == pytest.approx(0.5, abs=0.002)
    assert np.ptp(points, axis=0) == pytest.approx(1, abs=0.01)
    assert compute_lengths(read_cloud(depth_maps, depth_scale=1250) - [1, 2, 3]).max() == pytest.approx(
        0.8, abs=0.01
    )


def test_poses_in_a_directory_with_a_lost_frame(depth_maps: Path) -> None:
    poses = np.loadtxt(depth_maps / "poses.txt").reshape(-1, 4, 4)
    poses[11] = -np.inf
    (depth_maps / "poses.txt").unlink()
    (depth_maps / "pose").mkdir()
    (depth_maps / "intrinsics.txt").write_text("# fx fy cx cy\r\n60, 50, 23.5, 19.5\r\n")
    for number, pose in enumerate(poses):
        np.savetxt(depth_maps / f"pose/{number}.txt", pose)
    assert compute_lengths(read_cloud(depth_maps) - [1, 2, 3]) == pytest.approx(0.5, abs=0.002)


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda folder: (folder / "intrinsics.txt").unlink(), "needs intrinsics.txt"),
        (lambda folder: (folder / "intrinsics.txt").write_text("1 2 3"), "camera's matrix"),
        (lambda folder: (folder / "poses.txt").unlink(), "needs poses.txt"),
        (lambda folder: (folder / "poses.txt").write_text("1 " * 192), "row by row"),
        (lambda folder: (folder / "Depth/3.png").unlink(), "11 depth maps but 12 poses"),
        (lambda folder: Image.new("RGB", (48, 40)).save(folder / "Depth/3.png"), "not a depth map"),
    ],
)
def test_incomplete_depth_directory(
    depth_maps: Path, spoil: Callable[[Path], object], complaint: str
) -> None:
    spoil(depth_maps)
    with pytest.raises(SurfdError, match=complaint):
        read_cloud(depth_maps)


def test_command_writes_mesh_normals_and_points(tmp_path: Path, capsys: pytest.CaptureFixture[str]) -> None:
    cloud = sample_surface_points(tube_mesh(), 1000, np.random.default_rng(0)) + UTM
    cloud[7] = np.nan
    np.savetxt(tmp_path / "in.xyz", cloud)
    paths = [tmp_path / name for name in ("in.xyz", "mesh.ply", "normals.xyz", "dense.ply")]
    reconstruct(*paths, upsample=5000, cloth=True, as_json=True)

    assert json.loads(capsys.readouterr().out)["openings"] == 2
    mesh, rows, dense = read_shape(paths[1]), np.loadtxt(paths[2]), read_cloud(paths[3])
    assert isinstance(mesh, Mesh) and find_topology_faults(mesh, 2) == []
    assert rows[:, :3] == pytest.approx(cloud, abs=1e-7, rel=0, nan_ok=True)
    assert np.delete(compute_lengths(rows[:, 3:]), 7) == pytest.approx(1, abs=1e-5)
    assert len(dense) == 5000
    for points in dense, mesh.vertices:
        assert ClosestPointQuery(*tube_mesh())(points - UTM)[0].mean() < 3e-4
    assert set(tmp_path.iterdir()) == set(paths)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"cloud": "absent.xyz"}, "no file or directory"),
        ({"cloud": "old.stl"}, "must end in"),
        ({"output": "old.stl"}, "exists"),
        ({"normals": "in.xyz", "force": True}, "different names"),
        ({"normals": "normals.doc"}, "must end in"),
        ({"upsample": 100}, "--points"),
        ({"upsample": 0, "points": "dense.xyz"}, "number of points"),
        ({"preset": "best"}, "no preset"),
        ({"normals": "normals.xyz", "edge_length": 1e6}, "edge_length"),
    ],
)
def test_command_rejects_and_writes_nothing(tmp_path: Path, arguments: dict, complaint: str) -> None:
    np.savetxt(tmp_path / "in.xyz", POINTS * [1, 1, 0])
    (tmp_path / "old.stl").write_text("precious")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    arguments = {"cloud": "in.xyz", "output": "out.obj"} | arguments
    for name in arguments.keys() & {"cloud", "output", "normals", "points"}:
        arguments[name] = tmp_path / arguments[name]
    with pytest.raises(SurfdError, match=complaint):
        reconstruct(**arguments)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("timestamp,pos_x,pos_y,pos_z", "0.{n},{x},{y},{z}"),
        ('"intensity","Points:0","Points:1","Points:2"', "0.5,{x},{y},{z}"),
        (
            "#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)",
            "{n} {x} {y} {z} 9 9 9 0.5 1 2",
        ),
        ("", "{n},{x},{y},{z},GND"),
    ],
)
def test_id_time_and_intensity_columns_are_not_coordinates(tmp_path, header, row):
    rows = [row.format(n=index + index // 5, x=x, y=y, z=z) for index, (x, y, z) in enumerate(POINTS)]
    assert np.array_equal(read_text(tmp_path, "\n".join([header, *rows])), POINTS)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,a,b,c\n0.1,1,2,3\n0.2,2,3,4", "columns time, a, b, c"),
        ("Longitude,Latitude,h\n9.1,48.1,3\n9.2,48.2,3", "project it"),
        ("X,Y,Z\n9.0017,48.0001,299.4\n9.0007,48.0007,289.3", "degrees"),
    ],
)
def test_ambiguous_table_is_rejected(tmp_path, text, cause):
    with pytest.raises(SurfdError, match=cause):
        read_text(tmp_path, text)


def test_withheld_las_points_are_missing_values(tmp_path):
    records = laspy.create(point_format=3)
    records.x, records.y, records.z = np.eye(3)
    records.withheld = [0, 1, 0]
    records.write(tmp_path / "cloud.las")
    assert np.isnan(read_cloud(tmp_path / "cloud.las")).any(axis=1).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("name", "header"),
    [
        (
            "old.pcd",
            "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
            "WIDTH 2\nHEIGHT 1\nPOINTS 2\nDATA ascii",
        ),
        (
            "scan.ply",
            "ply\nformat ascii 1.0\ncomment Größe 点群\nelement vertex 2\n"
            + "".join(f"property float {axis}\n" for axis in "xyz")
            + "end_header",
        ),
    ],
)
def test_old_pcd_version_and_non_ascii_ply_comment_are_read(tmp_path, name, header):
    (tmp_path / name).write_bytes(f"{header}\n1 2 3\n4 5 6\n".encode())
    assert read_cloud(tmp_path / name).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_panels_that_almost_touch_are_welded(tmp_path):
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1.00001 0 0\nv 1 1 0\nv 0.00001 1 0\n"
    (tmp_path / "panels.obj").write_text(corners + "f 1 2 3\nf 4 5 6\n")
    assert len(read_welded_mesh(tmp_path / "panels.obj").vertices) == 4


@pytest.mark.parametrize("line_end", [" \n", "\r", "\n  \n"])
def test_text_pcd_may_have_any_whitespace(tmp_path, line_end):
    header = ["VERSION 0.7", "FIELDS x y z", "SIZE 4 4 4", "TYPE F F F", "COUNT 1 1 1", "WIDTH 2", "POINTS 2"]
    lines = [*header, "DATA ascii", "1  2\t3", "4 5 6", ""]
    (tmp_path / "cloud.pcd").write_bytes(line_end.join(lines).encode())
    assert read_cloud(tmp_path / "cloud.pcd").tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cloud.xyz", "1.5 2 3 255 0 51\n4.5 5 6 0 102 0\n"),
        ("cloud.pts", "2\n1.5 2 3 -1200 255 0 51\n4.5 5 6 900 0 102 0\n"),
        ("cloud.csv", "Scan 1\nBlue;X;Y;Z;Red;Green\n51;1,5;2;3;255;0\n\n0;4,5;5;6;0;102\n"),
        ("cloud.txt", "//X Y Z Rf Gf Bf\n1.5 2 3 1 0 0.2\n4.5 5 6 0 0.4 0\n"),
        ("cloud.obj", "v 1.5 2 3 1 0 0.2\nv 4.5 5 6 0 0.4 0\n"),
        (
            "cloud.pcd",
            "VERSION 0.7\nFIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F U\nCOUNT 1 1 1 1\nWIDTH 2\nHEIGHT 1\n"
            f"POINTS 2\nDATA ascii\n1.5 2 3 {0xFF0033}\n4.5 5 6 {0x006600}\n",
        ),
    ],
)
def test_colours_are_read_in_every_notation(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    points, colours = read_coloured_cloud(tmp_path / name)
    assert points.tolist() == [[1.5, 2, 3], [4.5, 5, 6]]
    assert colours == pytest.approx(np.array([[1, 0, 0.2], [0, 0.4, 0]]))


def test_las_colours_have_16_bits(tmp_path):
    data = laspy.LasData(laspy.LasHeader(point_format=2))
    data.xyz = np.eye(3)
    data.red, data.green, data.blue = 13_107 * np.eye(3, dtype=np.uint16)
    data.write(tmp_path / "cloud.las")
    assert read_coloured_cloud(tmp_path / "cloud.las")[1] == pytest.approx(0.2 * np.eye(3))


@pytest.mark.parametrize("columns", ["0 0 1", "0.6 0 -0.8", "300 2 7"])
def test_normals_and_other_columns_are_not_colours(tmp_path, columns):
    (tmp_path / "cloud.xyz").write_text(f"1.5 2 3 {columns}\n4.5 5 6 {columns}\n")
    assert read_coloured_cloud(tmp_path / "cloud.xyz")[1] is None


@pytest.mark.parametrize(("suffix", "offset"), [(".ply", 0), (".ply", UTM), (".obj", 0), (".glb", 0)])
def test_colours_carry_over_to_the_mesh(tmp_path, suffix, offset):
    rng = np.random.default_rng(0)
    angles, heights = rng.uniform((0, -1), (2 * np.pi, 1), (1500, 2)).T
    points = np.column_stack([np.cos(angles), heights, np.sin(angles)])
    colours = np.where(heights[:, None] > 0, (255, 0, 128), (0, 255, 128)).astype(np.uint8)
    write_ply(tmp_path / "cloud.ply", points + offset, colours=colours)
    reconstruct(tmp_path / "cloud.ply", path := tmp_path / f"mesh{suffix}")
    if suffix == ".glb":
        with open_gltf(path) as document:
            attributes = document.gltf.meshes[0].primitives[0].attributes
            vertices, colours = (
                document.read_accessor(index) for index in (attributes.POSITION, attributes.COLOR_0)
            )
    else:
        vertices, colours = read_coloured_cloud(path)
    blue, heights = 0.216 if suffix == ".glb" else 0.502, (vertices - offset)[:, 1]  # glTF is linear
    assert np.allclose(colours[heights > 0.2], (1, 0, blue), atol=0.01)
    assert np.allclose(colours[heights < -0.2], (0, 1, blue), atol=0.01)
