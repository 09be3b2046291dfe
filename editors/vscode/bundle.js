// Copies gradtyped's source into the extension, for the command that installs the server.

const fs = require("node:fs");
const path = require("node:path");

const [root, server] = [path.join(__dirname, "../.."), path.join(__dirname, "server")];
const filter = (file) => path.basename(file) !== "__pycache__";
fs.rmSync(server, { recursive: true, force: true });
for (const name of ["pyproject.toml", "README.md", "LICENSE", "gradtyped", "mypy_plugin", "stubs"]) {
  fs.cpSync(path.join(root, name), path.join(server, name), { recursive: true, filter });
}
