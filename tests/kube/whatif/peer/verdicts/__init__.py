"""The parts of test_verdicts.py: random scenarios, played on a real control plane.

Only `records` runs stowplan. What comes true is read from the real components alone.
"""

import support  # noqa: F401 (puts tools/ on the module path)
