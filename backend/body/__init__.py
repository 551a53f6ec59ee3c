"""The mannequin, and the measurement of any character."""
