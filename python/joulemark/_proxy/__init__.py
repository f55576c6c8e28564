"""`joulemark proxy`: HTTP in front of a language-model server."""
