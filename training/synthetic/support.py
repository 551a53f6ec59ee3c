"""How firmly interfacing, boning or a petticoat holds a panel's initial shape while it drapes."""

import numpy as np

# The fraction of a displacement that one solver step removes.
LIGHT_SUPPORT, FIRM_SUPPORT = 4e-5, 4e-4
HORIZONTAL = np.array([1.0, 0.0, 1.0])
