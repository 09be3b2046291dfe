// Runs `gradtyped lsp`, and starts it anew when its interpreter changes.

const vscode = require("vscode");
const { LanguageClient, State } = require("vscode-languageclient/node");
const { findServer, pythonEnvironments } = require("./interpreter");

const documentSelector = [
  { scheme: "file", language: "python" },
  { scheme: "untitled", language: "python" },
  // A check may read these.
  { scheme: "file", pattern: "**/*.{yaml,yml,json,toml}" },
  { notebook: "jupyter-notebook", language: "python" },
];

const ICONS = { on: "$(check)", checking: "$(sync~spin)", off: "$(warning)" };

let client;
// Restarts take turns, so that two servers never run at once.
let lastTurn = Promise.resolve();

async function activate(context) {
  const outputChannel = vscode.window.createOutputChannel("gradtyped", { log: true });
  const environments = await pythonEnvironments().catch((error) => outputChannel.error(error));

  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Left);
  item.name = "gradtyped";
  item.command = "gradtyped.restart";

  function show({ state, reason }) {
    const isOff = state === "off";
    item.text = `${ICONS[state]} gradtyped${isOff ? " is off" : ""}`;
    item.tooltip = `${reason || "Tensors are checked in the whole workspace"}\nClick to restart.`;
    item.backgroundColor = isOff ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    item.show();
  }

  async function start() {
    await stop();
    show({ state: "checking", reason: "Starting" });
    const server = await findServer(environments);
    outputChannel.info(`Starting ${server.command}`);
    const options = { documentSelector, outputChannel, initializationOptions: { status: true } };
    client = new LanguageClient("gradtyped", server, options);
    client.onNotification("gradtyped/status", show);
    client.onDidChangeState(({ newState }) => {
      if (newState === State.Stopped) show({ state: "off", reason: "The server has stopped" });
    });
    await client.start();
  }

  function restart() {
    lastTurn = lastTurn.then(start).catch((error) => void complain(error));
    return lastTurn;
  }

  async function complain(error) {
    outputChannel.error(error.message);
    // A message is shown with its links, and a path must not make one.
    const message = `gradtyped: ${error.message}`.replaceAll("](", "] (");
    show({ state: "off", reason: error.message });
    const buttons = [...(error.remedy ? ["Copy the command"] : []), "Try again"];
    const choice = await vscode.window.showErrorMessage(message, ...buttons);
    if (choice === "Try again") {
      restart();
    } else if (choice) {
      await vscode.env.clipboard.writeText(error.remedy);
    }
  }

  context.subscriptions.push(
    outputChannel,
    item,
    vscode.commands.registerCommand("gradtyped.restart", restart),
    vscode.workspace.onDidChangeWorkspaceFolders(restart),
    vscode.workspace.onDidChangeConfiguration(
      (change) => change.affectsConfiguration("gradtyped.interpreter") && restart(),
    ),
    ...(environments ? [environments.onDidChangeActiveEnvironmentPath(restart)] : []),
  );
  await restart();
}

async function stop() {
  const old = client;
  client = undefined;
  // One that has crashed, or is slow to end, must not keep the next from starting.
  await old?.dispose().catch(() => {});
}

module.exports = { activate, deactivate: () => lastTurn.then(stop) };
