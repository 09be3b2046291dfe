"""`gradtyped lsp`: the language server."""
