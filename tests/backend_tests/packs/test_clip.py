"""The text encoder, against the implementation of `open_clip`."""

import subprocess
import sys

import open_clip
import torch

from backend.conditions.clip import Clip
from backend.networks.config import CLIP_MODEL
from backend.networks.hub import CLIP_FILE


def test_text_embeddings_equal_those_of_open_clip():
    prompts = ["a skirt", "A  café-au-lait T-shirt &amp; 2 pockets, très long"]
    with torch.device("meta"):
        model = open_clip.CLIP(**open_clip.get_model_config(CLIP_MODEL))
    CLIP_FILE.load_into(model)
    model.attn_mask = torch.nn.Transformer.generate_square_subsequent_mask(model.context_length)
    with torch.no_grad():
        expected = model.eval().encode_text(open_clip.get_tokenizer(CLIP_MODEL)(prompts))
    assert torch.cosine_similarity(Clip(torch.device("cpu")).embed_texts(prompts), expected).min() > 0.999


def test_prompt_to_glb_imports_no_slow_package(tmp_path):
    script = (
        "import sys, backend;"
        "backend.write_garment(backend.Generator().generate('a skirt'), sys.argv[1]);"
        "print(sorted(sys.modules.keys() & {'open_clip', 'timm', 'torchvision', 'trimesh', 'scipy.signal'}))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "skirt.glb"]).strip() == b"[]"
