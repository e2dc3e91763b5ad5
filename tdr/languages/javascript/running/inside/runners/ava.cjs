// AVA. Its TAP shortens the files' names and calls a known failure "ok", so the watch reads what its workers send.
"use strict";
const childProcess = require("node:child_process");
const threads = require("node:worker_threads");
const { plan } = require("../plan.cjs");
const { canaryOf, enterFile, messageOf, noteCanary, throws, writeReport } = require("../watching.cjs");
const { PRELOAD, withChosenFiles, withOptions, without } = require("../words.cjs");

const FAULTS = ["hook-failed", "uncaught-exception", "unhandled-rejection", "internal-error"];

exports.isStartedBy = (file, args) =>
  /\/node_modules\/ava\/(entrypoints\/)?cli\.m?js$/.test(file) && !/^(debug|reset-cache)$/.test(args[0]);

exports.command = (call) => {
  const args = withChosenFiles(call);
  if (!args) return null;
  const words = without(args, /^(-[uw]|--(update-snapshots|watch|fail-fast))$/);
  const added = ["--no-fail-fast", ...plan.names.map((name) => `--match=${name}`)];
  return { options: [PRELOAD, ...call.options], args: withOptions(words, added) };
};

/** AVA keeps the values that differ apart from the message, and calls any error in a test an AssertionError. */
function failureOf(error) {
  const details = (error.formattedDetails ?? error.values ?? []).map(({ label, formatted }) => `${label} ${formatted}`);
  const message = [error.message ?? error.formattedError ?? error.formatted, ...details].filter(Boolean).join("\n");
  const isCrash = error.name === "AssertionError" && !error.assertion;
  return messageOf({ name: isCrash ? "Error" : error.name, message });
}

function outcomeOf(event) {
  if (event.type === "test-failed") return { status: "failed", message: failureOf(event.err) };
  if (event.type === "test-passed") return { status: event.knownFailing ? "skipped" : "passed" };
  if (event.type === "selected-test") return { status: event.skip || event.todo ? "skipped" : "unknown" };
  return null;
}

/** A fault outside the tests fails those that it kept from running, or else is a row of its own. */
function rowsOf({ file, events }) {
  const tests = new Map();
  for (const event of events.filter(outcomeOf)) tests.set(event.title, { file, name: event.title, ...outcomeOf(event) });
  const rows = [...tests.values()];
  const fault = events.find((event) => FAULTS.includes(event.type));
  const failure = { status: "failed", message: fault ? failureOf(fault.err) : "Error: it declares no test" };
  if (!events.some((event) => event.type === "declared-test")) return [{ file, name: "", ...failure }];
  if (!fault) return rows;
  if (!rows.some((row) => row.status === "unknown")) return [...rows, { file, name: "(outside its tests)", ...failure }];
  return rows.map((row) => (row.status === "unknown" ? { ...row, ...failure } : row));
}

/** A worker is a thread that starts with its options, or a process that is sent them. */
function followWorkers(folder) {
  const files = [];
  const follow = (worker, file) => {
    const events = [];
    files.push({ file, events });
    worker.prependListener("message", (message) => message?.ava && events.push(message.ava));
  };
  threads.Worker = class extends threads.Worker {
    constructor(program, options) {
      const file = options?.workerData?.options?.file;
      if (file && options.env) enterFile(file, options.env);
      super(program, options);
      if (file) follow(this, file);
    }
  };
  const { fork } = childProcess;
  childProcess.fork = (...words) => {
    const worker = fork(...words);
    const { send } = worker;
    worker.send = (message, ...rest) => {
      if (message?.ava?.type === "options") follow(worker, message.ava.options.file);
      return send.call(worker, message, ...rest);
    };
    return worker;
  };
  require("node:module").syncBuiltinESMExports();
  process.on("exit", () => {
    const rows = files.sort((a, b) => a.file.localeCompare(b.file)).flatMap(rowsOf);
    writeReport(folder, rows, { unfinished: rows.some((row) => row.status === "unknown") });
  });
}

exports.watch = (folder) => {
  const canary = canaryOf([]);
  if (threads.isMainThread && !process.send) followWorkers(folder);
  else process.on("exit", () => noteCanary(folder, throws(canary)));
};
