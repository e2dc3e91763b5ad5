// Preloaded into each test file's own process. Records how it ended, and whether `assert` still works.
"use strict";
const { existsSync, readFileSync, writeFileSync } = require("node:fs");
const { plan } = require("./plan.cjs");
const { callers, canaryOf, enterFile, enterTest, leaveTest, messageOf, throws } = require("./watching.cjs");

function entry() {
  try {
    return process.env.TDR_SCRIPT ?? require.resolve(process.argv[1]);
  } catch {
    return process.argv[1]; // Node is about to say that it is missing
  }
}

/** Only in a file that uses `node:test` itself, since a hook makes any program print a report. */
function noteEachTest(folder, file) {
  if (!existsSync(file) || !readFileSync(file, "utf8").includes("node:test")) return;
  const { afterEach, beforeEach } = require("node:test");
  beforeEach((test) => enterTest(folder, file, test.fullName ?? test.name));
  afterEach(() => leaveTest(folder));
}

function watch(folder) {
  const record = { exit: null, thrown: "" };
  const canary = canaryOf([]);
  const { exit, execArgv } = process;
  const file = execArgv.includes("--test") ? "" : entry();
  const id = `${process.pid}-${process.hrtime.bigint()}`;
  writeFileSync(`${folder}/start-${id}`, file);
  enterFile(file);
  if (plan.patience) noteEachTest(folder, file);
  process.exit = function (...status) {
    record.exit ??= callers();
    return exit.apply(process, status);
  };
  process.on("uncaughtExceptionMonitor", (error) => {
    record.thrown ||= messageOf(error);
  });
  process.on("exit", () => {
    writeFileSync(`${folder}/end-${id}.json`, JSON.stringify({ ...record, file, armed: throws(canary) }));
  });
}

/** With a process for each file, the one that starts them runs no test. */
function startsOthers() {
  if (process.env.TDR_RUNNER === "tap") return !process.env.TAP_CHILD_ID;
  return process.execArgv.includes("--test") && !/test-isolation[= ]none/.test(process.execArgv.join(" "));
}

if (process.env.TDR_LAUNCH && require("node:worker_threads").isMainThread && !startsOthers()) {
  const folder = process.env.TDR_LAUNCH;
  delete process.env.TDR_LAUNCH; // a process that a test forks inherits this file, and is left alone
  watch(folder);
}
