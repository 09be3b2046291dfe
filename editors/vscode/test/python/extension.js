// The real extension comes only from a marketplace. This has its API, which `tsc` holds to the types
// that `@vscode/python-extension` publishes. It selects $BARE_ENVIRONMENT, and on a command
// $FULL_ENVIRONMENT.

const vscode = require("vscode");

/** @typedef {import("@vscode/python-extension").PythonExtension["environments"]} Environments */
/** @typedef {import("@vscode/python-extension").ActiveEnvironmentPathChangeEvent} Change */
/** @typedef {"getActiveEnvironmentPath" | "onDidChangeActiveEnvironmentPath" | "resolveEnvironment"} Used */

/** @returns {{ environments: Pick<Environments, Used> }} */
exports.activate = () => {
  let prefix = process.env.BARE_ENVIRONMENT ?? "";
  const active = () => ({ id: prefix, path: `${prefix}/bin/python` });
  /** @type {vscode.EventEmitter<Change>} */
  const changes = new vscode.EventEmitter();
  vscode.commands.registerCommand("double.select", () => {
    prefix = process.env.FULL_ENVIRONMENT ?? "";
    changes.fire({ ...active(), resource: undefined });
  });
  return {
    environments: {
      getActiveEnvironmentPath: active,
      onDidChangeActiveEnvironmentPath: changes.event,
      resolveEnvironment: async () => ({
        ...active(),
        executable: { uri: vscode.Uri.file(active().path), bitness: "64-bit", sysPrefix: prefix },
        environment: undefined,
        version: undefined,
        tools: [],
      }),
    },
  };
};
