"""Initialization of a run's networks from a trained pack that has the same layers."""

import torch
from torch import Tensor

from backend.errors import SurfdError
from backend.networks.encoders import BasisPointSetEncoder
from backend.packs.pack import Pack

# The tensors that have an entry for each attribute value, followed by other entries, and that axis.
_DESCRIPTOR_AXES = {
    "descriptor_head.4.weight": 0,
    "descriptor_head.4.bias": 0,
    "descriptors.embedding.weight": 1,
}


def load_initial_weights(pack: Pack, initial: Pack) -> None:
    """Copy the weights of `initial` into `pack`. Attribute values that it lacks keep their random weights."""
    for name in ("autoencoder", "denoiser", "categories"):
        if getattr(pack.config, name) != getattr(initial.config, name):
            raise SurfdError(f"--warm-start requires a pack with the same {name} as this run.")
    pairs, old_pairs = pack.descriptor_space.pairs, initial.descriptor_space.pairs
    for network, trained in ((pack.autoencoder, initial.autoencoder), (pack.denoiser, initial.denoiser)):
        state = {name: value.cpu() for name, value in trained.state_dict().items()}
        for name in state.keys() & _DESCRIPTOR_AXES:
            axis = _DESCRIPTOR_AXES[name]
            old, new = state[name].unbind(axis), network.state_dict()[name].unbind(axis)
            known = dict(zip(old_pairs, old, strict=False))
            entries = [known.get(pair, entry) for pair, entry in zip(pairs, new, strict=False)]
            state[name] = torch.stack([*entries, *old[len(old_pairs) :]], axis)
        network.load_state_dict(state)


@torch.no_grad()
def refit_basis(encoder: BasisPointSetEncoder, features: Tensor) -> None:
    """Fit the principal components of `features`, and adapt the first layers to give the same latents."""
    old_components = (features - encoder.mean) @ encoder.basis
    encoder.fit_basis(features)
    offset = old_components.mean(dim=0)
    components = (features - encoder.mean) @ encoder.basis
    mapping = torch.linalg.lstsq(components, old_components - offset, driver="gelsd").solution
    for layer in (encoder.direct, encoder.deep[0]):
        weight = layer.get_parameter("weight")
        layer.get_parameter("bias").add_(weight @ offset)
        weight.copy_(weight @ mapping.T)
