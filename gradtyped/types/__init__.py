"""The annotation language, shared by the static checker and the runtime checks."""
