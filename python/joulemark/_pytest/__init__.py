"""The plug-in for pytest: the `energy` fixture, its baseline and its gate."""
