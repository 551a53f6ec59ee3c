"""The slots of the panel field: every part of a garment, in each of its four quarters."""

import numpy as np

PARTS = ("bodice", "sleeve", "collar", "hood", "skirt", "waistband", "leg")
SLOT_COUNT = 4 * len(PARTS)


def get_slot(part: str, is_left: bool, is_front: bool) -> int:
    return 4 * PARTS.index(part) + 2 * is_left + is_front


def split_slots(slots: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each slot's index into `PARTS`, whether it is on the wearer's left, and whether it is in
    front.
    """
    return slots // 4, slots & 2 > 0, slots & 1 > 0
