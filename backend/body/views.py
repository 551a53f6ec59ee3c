"""The orthographic views of the mannequin that a sketch can be drawn in."""

FRAME_METRES = 2.0  # side length of the square frame, whose bottom edge is at the soles

# Degrees from the front towards +X, the mannequin's left.
AZIMUTHS = {"front": 0.0, "three-quarter": 45.0, "side": 90.0, "back": 180.0}
