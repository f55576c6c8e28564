"""The plug-in for pytest: the `energy` fixture, its baseline and its gate."""

import pytest

# pytest loads this in every project, so one that is too old for the hooks must not fail.
pytest_plugins = ["joulemark._pytest.plugin"] if hasattr(pytest, "StashKey") else []
