"""Classification with CLIP: whether a prompt is a garment, and which garment a photo shows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional

from backend.conditions.clip import Clip
from backend.conditions.prompt_parsing import find_first_keyword
from backend.errors import SurfdError
from backend.garment.categories import CATEGORY_SYNONYMS
from backend.io.images import composite_on_colour

_NAMED_GARMENTS = [name for names in CATEGORY_SYNONYMS.values() for name in names]
_OTHER_GARMENTS = [
    "top", "crop top", "gown", "camisole", "leggings", "romper", "tunic", "kimono", "parka", "polo",
    "turtleneck", "kilt", "sundress", "miniskirt", "culottes", "joggers", "sweatpants", "outfit", "clothes",
    "garment", "uniform", "raincoat", "nightgown", "bermudas", "playsuit",
]  # fmt: skip
_OTHER_THINGS = [
    "chair", "table", "sofa", "bed", "lamp", "furniture", "car", "truck", "bicycle", "boat", "aeroplane",
    "spaceship", "house", "building", "castle", "room", "tree", "flower", "plant", "rock", "mountain",
    "landscape", "dog", "cat", "horse", "bird", "fish", "animal", "dragon", "monster", "robot", "man",
    "woman", "face", "sword", "gun", "tool", "phone", "computer", "machine", "guitar", "book", "cup",
    "bottle", "food", "fruit", "cake", "ball", "cube", "toy", "shoe", "boots", "hat", "helmet", "gloves",
    "socks", "bag", "glasses", "necklace", "watch", "umbrella", "curtain", "word", "hello", "number",
    "object",
]  # fmt: skip
_PHOTO_CAPTIONS = ("a photo of {}.", "{} for sale.", "a photo of {}, second hand.")
_PHOTO_CATEGORIES = {
    "t-shirt": ["a t-shirt", "a short-sleeved t-shirt", "a crew-neck tee", "a graphic tee"],
    "tank": ["a tank top", "a camisole", "a singlet"],
    "shirt": [
        "a collared shirt",
        "a button-up shirt",
        "a short-sleeved button-up shirt",
        "a long-sleeved button-up shirt",
        "a checked shirt with a collar",
    ],
    "sweater": [
        "a sweater",
        "a long-sleeved top",
        "a long-sleeved t-shirt",
        "a sweatshirt",
        "a knitted jumper",
    ],
    "hoodie": ["a hoodie", "a hooded sweatshirt"],
    "jacket": ["a jacket", "a blazer", "a zip-up jacket", "a denim jacket", "a bomber jacket"],
    "puffer": ["a puffer jacket", "a padded winter jacket", "a body warmer"],
    "coat": ["a long coat", "an overcoat"],
    "dress": [
        "a dress",
        "a short-sleeved dress",
        "a sleeveless dress",
        "a long-sleeved dress",
        "a summer dress",
    ],
    "skirt": ["a skirt", "a mini skirt", "a pencil skirt", "a denim skirt", "a pleated skirt"],
    "trousers": ["trousers", "long pants", "jeans", "leggings"],
    "shorts": ["shorts", "denim shorts", "sports shorts"],
    "jumpsuit": ["a jumpsuit", "overalls"],
}
PROBE_PATH = Path(__file__).with_name("photo_probe.npz")
# The labels of the linear probe's training photos, and the categories that may have each.
PROBE_LABELS = {
    "t-shirt": ("t-shirt", "tank"),
    "longsleeve": ("sweater", "hoodie"),
    "shirt": ("shirt",),
    "outwear": ("jacket", "puffer", "coat", "hoodie"),
    "dress": ("dress", "tank", "jumpsuit"),
    "skirt": ("skirt",),
    "pants": ("trousers", "jumpsuit"),
    "shorts": ("shorts",),
}
_ZERO_SHOT_WEIGHT = 0.3  # against the probe's log-probability
_PLAIN = ["plain, solid-colour", "plain, creased", "plain denim", "unpatterned"]
_PATTERNED = {
    "repeat": ["striped", "checked", "plaid", "floral", "polka dot", "patterned", "printed", "camouflage"],
    "chest": ["graphic-print", "logo", "slogan", "printed", "colour-block", "embroidered"],
}
_USUAL_FABRICS = ["cotton", "polyester", "jersey", "nylon", "chino", "printed", "fleece"]
_PHOTO_FABRICS = dict.fromkeys(
    ("trousers", "shorts", "skirt", "jacket"), {"denim": "denim", "blue jeans": "denim", "leather": "leather"}
)
_MIN_PLAIN_PROBABILITY = 0.6
_WORN = ["a woman", "a man", "a fashion model standing"]
_UNWORN = ["a piece of clothing", "clothes on a hanger", "clothes laid flat"]
_WORN_BIAS = 2.5  # in logits; CLIP matches a shop's photo of a person to the clothes too
_WORN_LENGTHS = dict.fromkeys(("dress", "skirt"), ("mini", "knee-length", "midi", "maxi"))
_LOG_PRIORS = {"v-neck": -2.0}  # CLIP sees a V in the folds under many round necklines
_CLIP_SCALE = 100  # CLIP's logit scale
_SLEEVES = ("sleeveless", "short-sleeved", "long-sleeved")
_PHOTO_DETAILS: dict[str, list[tuple[str, ...]]] = {
    "t-shirt": [("crew-neck", "v-neck")],
    "shirt": [_SLEEVES[1:]],
    "sweater": [("crew-neck", "v-neck", "turtleneck")],
    "jacket": [("zipped", "buttoned")],
    "puffer": [_SLEEVES[::2], ("hooded", "high-neck")],
    "coat": [("hooded", "collared")],
    "dress": [
        _SLEEVES,
        ("crew-neck", "v-neck", "scoop-neck", "strappy", "strapless"),
        ("bodycon", "a-line", "flared"),
    ],
    "skirt": [("pencil", "a-line", "flared", "pleated", "tiered")],
    "trousers": [("skinny", "straight-leg", "wide-leg")],
    "jumpsuit": [_SLEEVES],
}


class ClipClassifier:
    def __init__(self, clip: Clip) -> None:
        self._clip, self.device = clip, clip.device
        self._embedded: dict[tuple[str, ...], Tensor] = {}

    def validate_prompt(self, prompt: str, categories: Sequence[str]) -> None:
        garments = _NAMED_GARMENTS + _OTHER_GARMENTS
        if find_first_keyword([*garments, *categories], prompt):
            return
        prompt_embedding = self._clip.embed_texts([f"a photo of {prompt}"])[0]
        if (
            self._select_name(prompt_embedding, garments + _OTHER_THINGS, ("a photo of a {}",))
            in _OTHER_THINGS
        ):
            raise SurfdError(
                f"{prompt!r} does not sound like a garment; try something like 'a flared dress'."
            )

    def validate_photo(self, embedding: Tensor) -> None:
        things = [
            thing for thing in _OTHER_THINGS if thing not in ("man", "woman", "object", "curtain", "bed")
        ]
        name = self._select_name(embedding, _NAMED_GARMENTS + _OTHER_GARMENTS + things, ("a photo of a {}",))
        if name in things:
            raise SurfdError(
                f"The photo seems to show no garment, but: {name}. Set a category to use it anyway."
            )

    def is_worn(self, embedding: Tensor) -> bool:
        logits = self._compute_logits(embedding, _WORN + _UNWORN, ("a photo of {}.",))
        return bool(logits[: len(_WORN)].max() + _WORN_BIAS > logits[len(_WORN) :].max())

    def name_length(self, embedding: Tensor, category: str) -> str:
        """Return the word for the length of the garment of `category` that is worn in a photo, if any."""
        if category not in _WORN_LENGTHS:
            return ""
        captions = (f"a photo of a person wearing a {{}} {category}.",)
        return self._select_name(embedding, _WORN_LENGTHS[category], captions)

    def is_plain(self, cutout_embedding: Tensor, placement: str) -> bool:
        """Return whether the cloth lacks an artwork of `placement`, so that what varies in it is light."""
        logits = self._compute_logits(
            cutout_embedding, _PLAIN + _PATTERNED[placement], ("a photo of {} clothing.",)
        )
        return bool(logits.softmax(0)[: len(_PLAIN)].sum() > _MIN_PLAIN_PROBABILITY)

    def name_fabric(self, cutout_embedding: Tensor, category: str) -> str | None:
        """Return the fabric of a garment of `category`, unless it seems to be the usual one."""
        if category not in _PHOTO_FABRICS:
            return None
        names = _PHOTO_FABRICS[category]
        name = self._select_name(
            cutout_embedding, [*names, *_USUAL_FABRICS], (f"a photo of {{}} {category}.",)
        )
        return names.get(name)

    def embed_photo(self, photo: Image.Image) -> Tensor:
        """Return the unit embedding of `photo`, padded to a square."""
        square = ImageOps.pad(composite_on_colour(photo, "white"), (224, 224), color="white")
        return functional.normalize(self._clip.embed_images([square]))[0]

    def embed_whole_photo(self, photo: Image.Image, padded_embedding: Tensor | None = None) -> Tensor:
        """Return the probe's input: the mean embedding of `photo`, padded and stretched to a square."""
        padded = self.embed_photo(photo) if padded_embedding is None else padded_embedding
        return (padded + self.embed_photo(photo.resize((224, 224)))) / 2

    def classify_photo(self, embedding: Tensor, whole_embedding: Tensor | None) -> str:
        """Return the category of a garment. The probe helps if the `whole_embedding` shows only that."""
        scores = {
            category: _ZERO_SHOT_WEIGHT
            * self._compute_logits(embedding, names, _PHOTO_CAPTIONS).logsumexp(0).item()
            for category, names in _PHOTO_CATEGORIES.items()
        }
        if whole_embedding is not None:
            with np.load(PROBE_PATH) as probe:
                odds = np.exp(probe["weights"] @ whole_embedding.cpu().numpy() + probe["biases"])
            for category in scores:
                scores[category] += np.log(odds @ [category in each for each in PROBE_LABELS.values()])
        return max(scores, key=lambda category: scores[category])

    def describe_photo(
        self, cutout_embedding: Tensor, context_embedding: Tensor, category: str | None, has_one_garment: bool
    ) -> tuple[str, str]:
        """Return the category of a cut-out garment, unless `category` is given, and a prompt for it.

        The context is the photo, or its part around the garment. The probe needs a photo of one garment.
        """
        photo_embedding = cutout_embedding + 2 * context_embedding
        category = category or self.classify_photo(
            photo_embedding, context_embedding if has_one_garment else None
        )
        noun = CATEGORY_SYNONYMS.get(category, [category])[0]
        caption = (f"a photo of a {{}} {noun}.",)
        words = [
            self._select_name(photo_embedding, each, caption) for each in _PHOTO_DETAILS.get(category, [])
        ]
        if {"short-sleeved", "long-sleeved"} & {*words}:
            words = [word for word in words if word not in ("strappy", "strapless")]
        return category, " ".join([*words, noun])

    def _select_name(self, embedding: Tensor, names: Sequence[str], captions: tuple[str, ...]) -> str:
        logits = self._compute_logits(embedding, names, captions).cpu().numpy()
        return names[int(np.argmax(logits + [_LOG_PRIORS.get(name, 0) for name in names]))]

    def _compute_logits(self, embedding: Tensor, names: Sequence[str], captions: tuple[str, ...]) -> Tensor:
        texts = tuple(caption.format(name) for name in names for caption in captions)
        if texts not in self._embedded:
            embeddings = functional.normalize(self._clip.embed_texts(texts)).reshape(
                len(names), len(captions), -1
            )
            self._embedded[texts] = functional.normalize(embeddings.mean(dim=1), dim=-1)
        return _CLIP_SCALE * self._embedded[texts] @ functional.normalize(embedding, dim=0)
