// Choosing the interpreter, with real Pythons and no editor.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const Module = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { after, test } = require("node:test");
const { ROOT, write } = require("./workbench");

const project = fs.mkdtempSync(path.join(os.tmpdir(), "it's a project "));
after(() => fs.rmSync(project, { recursive: true }));

let setting = "";
const vscode = {
  workspace: {
    workspaceFolders: [{ uri: { fsPath: project } }],
    getConfiguration: () => ({ get: () => setting }),
  },
};
const load = Module._load;
Module._load = (name, ...rest) => (name === "vscode" ? vscode : load(name, ...rest));
const { findServer } = require("../interpreter");

const FULL = path.join(ROOT, ".venv");
const bare = path.join(project, "env");
execFileSync(`${FULL}/bin/python`, ["-m", "venv", "--without-pip", bare]);
const site = path.join(bare, "lib", fs.readdirSync(`${bare}/lib`)[0], "site-packages");

test("an environment's folder stands for its interpreter", async () => {
  setting = FULL;
  assert.equal((await findServer()).command, `${FULL}/bin/python`);
  setting = "";
  const environments = {
    getActiveEnvironmentPath: () => ({ id: FULL, path: FULL }),
    resolveEnvironment: async () => ({ executable: { uri: undefined, sysPrefix: FULL } }),
  };
  assert.equal((await findServer(environments)).command, `${FULL}/bin/python`);
});

test("a missing or old server gets a command that a shell reads as it is meant", async () => {
  setting = "env";
  assert.match((await findServer().catch((error) => error)).message, /lacks the server/);
  write(site, {
    "pygls.py": "",
    "gradtyped/__init__.py": "",
    "pip/__main__.py": "import sys; print(sys.argv[1:])",
  });
  const { message, remedy } = await findServer().catch((error) => error);
  assert.match(message, /too old/);
  const source = path.join(ROOT, "editors/vscode/server");
  assert.equal(execFileSync("sh", ["-c", remedy]).toString(), `['install', '${source}[lsp]']\n`);
});
