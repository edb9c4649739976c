"""Tests against a real Nomad server."""

import support  # noqa: F401 (puts tools/ on the module path)
