"""Fine-tuning of a trained pack on new shapes, with replay of its old ones."""

from pathlib import Path

import numpy as np
import torch

from backend.body.mannequin import body_field, find_build
from backend.garment.finish import repair_topology
from backend.networks.latents import mesh_latent
from backend.packs.pack import Pack, read_corpus
from training.cache import build_missing_files
from training.corpus import TrainingShape, save_mesh
from training.synthetic.designs import Design

_RESOLUTION = 160


def build_replay_set(directory: Path, base: Pack, source: Path, count: int) -> list[TrainingShape]:
    """Return `count` of the shapes that the pack in `source` was trained on, as it decodes them."""
    records = read_corpus(source)
    # One shape of each category first, then a random selection.
    first_indices = np.unique([record["category"] for record in records], return_index=True)[1]
    order = dict.fromkeys(
        [*first_indices.tolist(), *np.random.default_rng(0).permutation(len(records)).tolist()]
    )
    jobs = {directory / f"{index:05}.npz": index for index in list(order)[:count]}

    def decode_shape(path: Path, index: int) -> None:
        network, latent = base.autoencoder, base.corpus_latents[index]
        mesh = mesh_latent(network, latent, _RESOLUTION)
        if network.settings.is_garment_model:  # otherwise a collar's small holes would be learnt as openings
            mesh = repair_topology(
                mesh, int(network.predict_topology(latent)[1].argmax()), body_field(find_build(mesh))
            )
        save_mesh(path, mesh)

    build_missing_files(decode_shape, jobs, "rehearsal", 1)
    return [
        TrainingShape(
            path,
            record["category"],
            record["design"] and Design.from_record(record["design"]),
            tuple(record["captions"]),
        )
        for path, record in zip(jobs, (records[index] for index in jobs.values()), strict=True)
    ]


def load_base_weights(pack: Pack, base: Pack) -> None:
    """Copy weights of `base` into `pack`, and freeze the encoder so that old shapes keep their latents."""
    base_count, new_count = len(base.config.categories), len(pack.config.categories)
    for network, trained in ((pack.autoencoder, base.autoencoder), (pack.denoiser, base.denoiser)):
        state = {name: value.cpu() for name, value in trained.state_dict().items()}
        for name, initial in network.state_dict().items():
            if initial.shape != state[name].shape:  # one row per category, followed by other rows
                state[name] = torch.cat(
                    [state[name][:base_count], initial[base_count:new_count], state[name][base_count:]]
                )
        network.load_state_dict(state)
    pack.autoencoder.encoder.requires_grad_(False)
