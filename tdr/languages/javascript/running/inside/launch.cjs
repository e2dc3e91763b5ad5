// Starts one test runner as the project's script did, under TDR's watch.
//
// Each file in runners/ has `command(call, folder)`, which gives what to start, or null if the runner has none of the
// chosen files. It may have `watch(folder)`, for `preload.cjs`, and `finish(folder)`, which is called after the run.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { plan } = require("./plan.cjs");

const KILLED = "A process of the test script was ended by SIGKILL."; // the sandbox runs such a command again
const requiring = (name) => `--require ${JSON.stringify(`${__dirname}/${name}.cjs`)}`;

/** Whether what the script does next rests on a failure. Any other script is told 0, so that it goes on. */
const scriptAsksForStatus = () => /\|\||(^|[\s;&(])(!|if|while|until)\s/.test(process.env.npm_lifecycle_script ?? "");

/** This process's variables, less those that attach TDR to the script. */
function variables(preloads) {
  const env = { ...process.env };
  const own = (env.NODE_OPTIONS ?? "").replaceAll(requiring("attach"), "").trim();
  env.NODE_OPTIONS = [...preloads.map(requiring), own].join(" ").trim();
  env.PATH = (env.PATH ?? "").replaceAll(`${__dirname}/bin:`, "");
  for (const name of ["TDR_IN_SCRIPT", "TDR_SCRIPT", "TDR_STEP_OF", "TDR_BETWEEN_RUNNERS"]) delete env[name];
  return env;
}

/** The runner's exit status. `preloads` go to all that it starts, and `options` to its own Node. */
function start(call, folder) {
  const runner = require(`./runners/${call.kind}.cjs`);
  const command = runner.command(call, folder);
  if (!command) return null;
  const { args, options = call.options, preloads = [], env: more, stdout = "inherit" } = command;
  const env = variables(plan.measures ? [...preloads, "probe"] : preloads);
  Object.assign(env, { TDR_LAUNCH: folder, TDR_RUNNER: call.kind }, more);
  const words = [...options, ...call.loader, ...(call.file ? [call.file] : []), ...args];
  const { status, signal } = spawnSync(process.execPath, words, { env, stdio: ["inherit", stdout, "inherit"] });
  if (signal === "SIGKILL") fs.writeFileSync(`${folder}/killed`, "");
  runner.finish?.(folder);
  return status ?? 128;
}

/** Of the package that a runner's program belongs to, or uses. */
function versionOf(kind, file) {
  const folders = file && kind !== "script" ? require("node:module").createRequire(file).resolve.paths(kind) : [];
  const manifest = folders.map((folder) => `${folder}/${kind}/package.json`).find(fs.existsSync);
  return manifest ? JSON.parse(fs.readFileSync(manifest, "utf8")).version : "";
}

/** Returns the status for the script to see. */
function launch(kind, { loader, file, args }) {
  const folder = `${plan.results}/launch-${String(process.hrtime.bigint()).padStart(24, "0")}-${process.pid}`;
  const call = { kind, loader, file, args, version: versionOf(kind, file), options: process.execArgv, cwd: process.cwd() };
  Object.assign(call, { script: process.env.npm_lifecycle_event ?? "", shows_status: scriptAsksForStatus() });
  fs.mkdirSync(folder);
  fs.writeFileSync(`${folder}/call.json`, JSON.stringify(call));
  const status = start(call, folder);
  fs.writeFileSync(`${folder}/status.json`, JSON.stringify({ status }));
  if (fs.existsSync(`${folder}/killed`)) {
    console.error(KILLED);
    return 1;
  }
  return call.shows_status ? (status ?? 0) : 0;
}

module.exports = { KILLED, launch, scriptAsksForStatus };
