"""`gradtyped lsp`: the language server."""

# The extension for VS Code asks for this, and takes a server with a lower one for too old.
GENERATION = 2
