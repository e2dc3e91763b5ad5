// Preloaded into each test file's process under Node's own runner. Records how it ended, and whether `assert` still works.
"use strict";
const assert = require("node:assert");
const { writeFileSync } = require("node:fs");
const { fileURLToPath } = require("node:url");
const { ASSERTS, mustThrow } = require("./lies.cjs");

/** The files on the stack, innermost first, less this one. */
function callers() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 50 });
  const names = new Error().stack.map((frame) => frame.getFileName() ?? "");
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  return names.map((name) => (name.startsWith("file:") ? fileURLToPath(name) : name)).filter((n) => n !== __filename);
}

function entry() {
  try {
    return require.resolve(process.argv[1]);
  } catch {
    return process.argv[1]; // Node is about to say that it is missing
  }
}

function watch(folder) {
  const record = { exit: null, thrown: "", armed: false };
  const canary = require("node:vm").runInThisContext(`(__a) => ${mustThrow(ASSERTS)}`)(assert);
  const { exit, execArgv } = process;
  const file = execArgv.includes("--test") ? "" : entry();
  const id = `${process.pid}-${process.hrtime.bigint()}`;
  writeFileSync(`${folder}/start-${id}`, file);
  process.exit = function (...status) {
    record.exit ??= callers();
    return exit.apply(process, status);
  };
  process.on("uncaughtExceptionMonitor", (error) => {
    record.thrown ||= `${error?.name ?? "Error"}: ${error?.message ?? error}`.slice(0, 2000);
  });
  process.on("exit", () => {
    try {
      canary();
    } catch {
      record.armed = true;
    }
    writeFileSync(`${folder}/end-${id}.json`, JSON.stringify({ ...record, file }));
  });
}

// With a process for each file, the one that starts them runs no test.
const startsOthers = process.execArgv.includes("--test") && !/test-isolation[= ]none/.test(process.execArgv.join(" "));
const isOwn = process.env.TDR_LAUNCH && require("node:worker_threads").isMainThread;
if (isOwn && !startsOthers) {
  const folder = process.env.TDR_LAUNCH;
  delete process.env.TDR_LAUNCH; // a process that a test forks inherits this file, and is left alone
  watch(folder);
}
