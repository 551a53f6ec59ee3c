"""Anatomical landmarks of the mannequin, in metres: X to its left, Y up from the soles, Z to its front."""

BUILDS = FEMALE, MALE = "female", "male"  # the two mannequins, which share these landmarks
MANNEQUIN_HEIGHT = 1.72

KNEE_HEIGHT = 0.5
FINGERTIP_HEIGHT = 0.8  # no sleeve ends below this
CROTCH_HEIGHT = 0.83
SEAT_HEIGHT = 0.88
CHEST_HEIGHT = 1.2  # under the bust; no waistband lies above this
BUST_HEIGHT = 1.27
NECKLINE_HEIGHT = 1.33  # the lowest point of an ordinary neckline
SHOULDER_HEIGHT = 1.38
NECK_HEIGHT = 1.475
HEAD_HEIGHT = 1.6  # only a hood reaches above this

ARMPIT = (0.165, 1.28)  # x, y
ARMHOLE_X = 0.175
ARM_X = 0.21  # above the thighs, everything farther from the centre plane is arm
ARM_AXIS = 1.545  # |x| + y along the arm

# (y, z) of the side seam, which continues over the shoulder.
SIDE_SEAM = ((0.08, 0.0), (0.5, 0.025), (0.92, 0.01), (1.1, 0.03), (1.3, 0.025), (1.45, 0.005))
