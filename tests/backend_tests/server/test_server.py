"""The protocol, against a real server process with the shipped model."""

import base64
import hashlib
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import httpx
import numpy as np
import pytest
from PIL import Image, ImageDraw

from backend.conditions.sketch import render_sketch_preview
from backend.limits import MAX_REQUEST_BYTES
from tests.support import FIXTURE_DIRECTORY

SERVE = [sys.executable, "-I", "-m", "backend.server"]


@pytest.fixture(scope="module")
def client(tmp_path_factory: pytest.TempPathFactory) -> Iterator[httpx.Client]:
    file = tmp_path_factory.mktemp("server") / "connection.json"
    with subprocess.Popen(
        [*SERVE, "--port=0", f"--connection-file={file}"], stdout=subprocess.PIPE
    ) as server:
        try:
            assert server.stdout
            greeting = server.stdout.readline().decode()
            port, token = json.loads(file.read_text()).values()
            assert f"127.0.0.1:{port}" in greeting and token not in greeting
            assert file.stat().st_mode & 0o077 == 0
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60) as client:
                yield client
        finally:
            server.terminate()


def run(client: httpx.Client, **order: Any) -> httpx.Response:
    job = f"/v1/jobs/{os.urandom(8).hex()}"
    status = client.put(job, json=order).raise_for_status().json()
    while status["state"] in ("queued", "running"):
        status = client.get(job, params={"wait": 5}).json()
    return client.get(f"{job}/result")


def fetch_arrays(client: httpx.Client, **order: Any) -> dict[str, np.ndarray]:
    reply = run(client, **order)
    assert reply.status_code == 200, reply.text
    return dict(np.load(io.BytesIO(reply.content)))


def encode_png(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def test_info_names_the_service_and_protocol(client: httpx.Client) -> None:
    info = client.get("/info", headers={"Host": "localhost:1"}).json()  # as through a tunnel
    assert (info["service"], info["protocol"]) == ("surfd", 1)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": b"Bearer \xe9"}, 401),
        ({"Origin": "null"}, 403),
        ({"Host": "example.test"}, 403),
        ({"Host": "localhost.example.test"}, 403),
    ],
)
def test_unauthorized_requests_are_rejected(
    client: httpx.Client, headers: dict[str, Any], status: int
) -> None:
    assert client.put("/v1/jobs/a", json={"kind": "load"}, headers=headers).status_code == status
    assert client.get("/v1/jobs/a").status_code == 404


def test_request_sizes_are_limited(client: httpx.Client) -> None:
    assert client.put("/v1/jobs/a", content=bytes(MAX_REQUEST_BYTES + 1)).status_code == 413
    assert client.put("/v1/jobs/a", content=iter([b"{}"])).status_code == 411


@pytest.mark.parametrize(
    ("order", "named"),
    [
        ({"kind": "paint"}, "paint"),
        ({"kind": "generate", "seed": -1}, "seed"),
        ({"kind": "generate", "model": "some/folder"}, "model"),
        ({"kind": "generate", "sketch": "some/file.png"}, "sketch"),
        ({"kind": "decode", "latent": [], "model_id": "a"}, "latent"),
    ],
)
def test_malformed_request_error_names_the_field(
    client: httpx.Client, order: dict[str, Any], named: str
) -> None:
    reply = client.put("/v1/jobs/a", json=order)
    assert reply.status_code == 422 and named in reply.json()["detail"]


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (base64.b64encode(b"not an image").decode(), "Cannot read"),
        (encode_png(Image.effect_noise((64, 64), 50))[:400], "Cannot read"),
        (encode_png(Image.new("1", (8100, 8100))), "the limit is"),
    ],
    ids=["text", "truncated", "huge"],
)
def test_invalid_sketch_reports_an_error(client: httpx.Client, image: str, message: str) -> None:
    assert message in run(client, kind="preview", sketch={"image": image}).json()["detail"]


def test_preview_is_what_the_model_sees(client: httpx.Client) -> None:
    image = Image.new("L", (300, 300), 255)
    ImageDraw.Draw(image).polygon([(130, 140), (170, 140), (200, 230), (100, 230)], outline=0)
    seen = fetch_arrays(client, kind="preview", sketch={"image": encode_png(image), "view": "front"})["image"]
    assert np.array_equal(seen, np.asarray(render_sketch_preview(image, "front").convert("RGBA")))


def test_garments_latent_meshes_to_the_same_garment(client: httpx.Client) -> None:
    made = fetch_arrays(client, kind="generate", prompt="a red denim skirt", thumbnail=True)
    assert made["fabric"] == "denim" and made["colour"].argmax() == 0
    assert made["category"] == "skirt" and made["thumbnail"].shape[2] == 4
    assert made["faces"].max() + 1 == len(made["vertices"]) == len(made["pins"])
    again = fetch_arrays(
        client, kind="decode", latent=made["latent"].tolist(), model_id=str(made["model_id"])
    )
    assert np.array_equal(again["vertices"], made["vertices"])


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        ({"kind": "generate", "category": "hat"}, "no category 'hat'"),
        ({"kind": "generate", "edge_length": 0}, "edge_length must be"),
        ({"kind": "generate", "guidance": 99}, "guidance must be"),
        ({"kind": "generate", "prompt": "a skirt " * 200}, "prompt length"),
        ({"kind": "generate", "photo": ""}, "image"),
        ({"kind": "generate", "mask": encode_png(Image.new("1", (8, 8)))}, "photo"),
        ({"kind": "generate", "resolution": 10**6}, "resolution must be"),
        ({"kind": "decode", "latent": [1.0]}, "latent must be 48"),
    ],
)
def test_job_error_names_the_invalid_field(client, order, cause):
    if "latent" in order:
        order = order | {"model_id": str(fetch_arrays(client, kind="load")["model_id"])}
    reply = run(client, **order)
    assert reply.status_code == 409 and cause in reply.json()["detail"]


def test_garment_is_fitted_and_broken_uploads_report_errors(client: httpx.Client) -> None:
    def upload(**parts: np.ndarray) -> dict[str, str]:
        return {name: base64.b64encode(values.tobytes()).decode() for name, values in parts.items()}

    body, skirt = (
        fetch_arrays(client, kind="mannequin"),
        fetch_arrays(client, kind="generate", category="skirt"),
    )
    character = upload(vertices=2 * body["vertices"], faces=body["faces"])
    order = {
        "kind": "fit",
        "drape": False,
        "garment": upload(vertices=skirt["vertices"], faces=skirt["faces"]),
    }
    fitted = fetch_arrays(client, **order, character=character)
    assert np.abs(fitted["vertices"] - 2 * fitted["home"]).max() < 0.1 and not len(fitted["faults"])
    assert fitted["uvs"].shape == (len(fitted["faces"]), 3, 2) and "bones" not in fitted

    rig = {"bones": ["root"], **upload(heads=np.zeros(3, "<f4"), influences=np.array([0, 7, 0], "<i4"))}
    for flaw, reason in (({"faces": "AAAA"}, "must hold rows of"), ({"rig": rig}, "influences must index")):
        assert reason in run(client, **order, character=character | flaw).json()["detail"]


def test_port_in_use_reports_an_error(client: httpx.Client) -> None:
    second = subprocess.run([*SERVE, f"--port={client.base_url.port}"], capture_output=True, text=True)
    assert second.returncode == 1 and second.stderr.startswith("The server cannot start")


def test_unload_frees_the_worker(client: httpx.Client) -> None:
    fetch_arrays(client, kind="mannequin")
    assert client.get("/info").json()["loaded"]
    client.post("/v1/unload")
    deadline = time.monotonic() + 60
    while client.get("/info").json()["loaded"]:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_asset_is_stored_under_its_content_hash(client):
    body = fetch_arrays(client, kind="mannequin")
    content = json.dumps(
        {name: base64.b64encode(body[name].tobytes()).decode() for name in ("vertices", "faces")}
    ).encode()
    sha256 = hashlib.sha256(content).hexdigest()
    assert client.head(f"/v1/assets/{sha256}").status_code == 404
    assert client.put(f"/v1/assets/{'0' * 64}", content=content).is_client_error
    assert client.put(f"/v1/assets/{sha256}", content=content).is_success
    assert client.head(f"/v1/assets/{sha256}").is_success
    assert len(fetch_arrays(client, kind="joints", character=sha256)["positions"]) > 10


def test_transcript_of_release_0_1_0_replays(client):
    transcript = json.loads((FIXTURE_DIRECTORY / "http_transcript.json").read_bytes())

    def resolve_uploads(value):
        if isinstance(value, list):
            return [*map(resolve_uploads, value)]
        if not isinstance(value, dict):
            return value
        if "$upload" in value:
            return transcript["uploads"][value["$upload"]]
        return {key: resolve_uploads(item) for key, item in value.items()}

    for exchange in transcript["exchanges"]:
        request, expected = exchange["request"], exchange["response"]
        if request["token"] != "valid" or "headers" in request:
            continue  # the middleware's tests cover these
        send_request = partial(
            client.request, request["method"], request["path"], json=resolve_uploads(request.get("json"))
        )
        response = send_request()
        while request.get("repeat_until_finished") and response.json()["state"] in ("queued", "running"):
            response = send_request()
        assert response.status_code == expected["status"], exchange["name"]
        assert not expected.get("json") or expected["json"].keys() <= response.json().keys()
        for name, description in expected.get("arrays", {}).items():
            array = np.load(io.BytesIO(response.content))[name]
            assert (array.dtype.kind, array.ndim) == (
                np.dtype(description["dtype"]).kind,
                len(description["shape"]),
            )
