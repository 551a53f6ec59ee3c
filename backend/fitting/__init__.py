"""Transfer of a garment from the mannequin to a character."""
