// Which Python runs the server, and whose packages it reads.

const { execFile } = require("node:child_process");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { promisify } = require("node:util");
const vscode = require("vscode");

/** @typedef {import("@vscode/python-extension").PythonExtension} PythonExtension */
/** @typedef {PythonExtension["environments"]} Environments */

// -P keeps the project's own files off the import path, so that none of them is run.
const SAFE_PATH = "-P";
// The least `gradtyped.cli.lsp.GENERATION` that this extension works with.
const GENERATION = 2;
// It prints the server's generation, or -1, and whether there is a pip.
const QUESTION = `
from importlib.util import find_spec
generation = -1
if find_spec("gradtyped") and find_spec("pygls"):
    try:
        from gradtyped.cli.lsp import GENERATION as generation
    except ImportError:
        generation = 0
print(generation, bool(find_spec("pip")))`;
// The extension carries gradtyped's source, so that it can name what to install.
const SOURCE = path.join(__dirname, "server");
const OTHER = "name another Python in the setting gradtyped.interpreter.";
const IS_WINDOWS = process.platform === "win32";

/** Why the server cannot be started. `remedy` is a command for a terminal. */
class Refusal extends Error {
  constructor(/** @type {string} */ message, remedy = "") {
    super(message);
    this.remedy = remedy;
  }
}

/** The API of the Python extension, if that is installed. */
async function pythonEnvironments() {
  /** @type {PythonExtension | undefined} */
  const api = await vscode.extensions.getExtension("ms-python.python")?.activate();
  return api?.environments;
}

/** How to start the server. Throws a `Refusal`. */
async function findServer(/** @type {Environments | undefined} */ environments) {
  const folders = vscode.workspace.workspaceFolders ?? [];
  const active = environments?.getActiveEnvironmentPath(folders[0]?.uri);
  const selected = active && (await environments?.resolveEnvironment(active))?.executable;
  const command = executable(
    configured(folders[0]) ||
      selected?.uri?.fsPath ||
      selected?.sysPrefix ||
      (IS_WINDOWS ? "python" : "python3"),
  );
  // Several folders may each have an environment, which the server then finds by itself.
  const project = selected && folders.length < 2 ? { VIRTUAL_ENV: selected.sysPrefix } : {};
  // Windows looks for a command in the current folder first, so that is not the project's.
  const options = { cwd: os.homedir(), env: { ...process.env, ...project } };
  const answer = await promisify(execFile)(command, [SAFE_PATH, "-c", QUESTION], options).catch(
    (error) => Promise.reject(new Refusal(`${command} ${whyNot(error)}`)),
  );
  const [generation, hasPip] = answer.stdout.trim().split(/\s+/).slice(-2);
  if (!(Number(generation) >= GENERATION)) {
    const state = generation === "-1" ? "lacks the server" : "has a server that is too old";
    const remedy = installation(command, hasPip === "True");
    throw new Refusal(`${command} ${state}. Run this, or ${OTHER} ${remedy}`, remedy);
  }
  return { command, args: [SAFE_PATH, "-m", "gradtyped", "lsp"], options };
}

function configured(/** @type {vscode.WorkspaceFolder | undefined} */ folder) {
  const base = folder?.uri.fsPath ?? os.homedir();
  const name = vscode.workspace
    .getConfiguration("gradtyped")
    .get("interpreter", "")
    .trim()
    .replace(/^~(?=[\\/])/, () => os.homedir())
    .replace("${workspaceFolder}", () => base);
  const inProject = path.resolve(base, name);
  // A bare name is a command, unless it is that of an environment's folder.
  const isCommand = path.basename(name) === name && executable(inProject) === inProject;
  return !name || isCommand ? name : inProject;
}

/** An environment's folder stands for its interpreter. */
function executable(/** @type {string} */ name) {
  const inside = ["bin/python", "Scripts/python.exe", "python.exe"].map((f) => path.join(name, f));
  return (path.isAbsolute(name) && inside.find((file) => fs.existsSync(file))) || name;
}

/** For a POSIX shell, or for PowerShell on Windows. */
function installation(/** @type {string} */ python, /** @type {boolean} */ hasPip) {
  const quoted = (/** @type {string} */ text) =>
    `'${text.replaceAll("'", IS_WINDOWS ? "''" : "'\\''")}'`;
  const [run, source] = [(IS_WINDOWS ? "& " : "") + quoted(python), quoted(`${SOURCE}[lsp]`)];
  const config = path.join(python, "..", "..", "pyvenv.cfg");
  if (fs.existsSync(config) && /^uv *=/m.test(fs.readFileSync(config, "utf8"))) {
    return `uv pip install --python ${quoted(python)} --reinstall-package gradtyped ${source}`;
  }
  return `${hasPip ? "" : `${run} -m ensurepip; `}${run} -m pip install ${source}`;
}

function whyNot(/** @type {{ stderr?: string, code?: string }} */ error) {
  if (error.stderr?.includes(`option: ${SAFE_PATH}`)) {
    return `is older than Python 3.11. To keep it for the project, ${OTHER}`;
  }
  return `cannot be started (${error.stderr?.trim().split("\n").at(-1) || error.code}); ${OTHER}`;
}

module.exports = { findServer, pythonEnvironments };
