// tape. Its TAP names no file and shows no nesting, so the watch listens to the events that the TAP is made from.
"use strict";
const { inspect } = require("node:util");
const { isChosen, plan } = require("../plan.cjs");
const { callers, canaryOf, enterFile, enterTest, exitOnceFailed, leaveTest } = require("../watching.cjs");
const { messageOf, noteCanary, onLoad, throws, writeReport } = require("../watching.cjs");
const { PRELOAD } = require("../words.cjs");

const LIES = [["ok", 0], ["notOk", 1], ["equal", 1, 2], ["notEqual", 1, 1], ["deepEqual", [1], [2]], ["throws", () => 1]];

exports.isStartedBy = (file) => /\/node_modules\/(tape\/bin\/tape|babel-tape-runner\/bin\/babel-tape-runner)$/.test(file);
exports.command = (call) => (plan.files?.length === 0 ? null : { options: [PRELOAD, ...call.options], args: call.args });

const isOwn = (name) => name.startsWith("/") && !name.includes("/node_modules/");

/** The project's file that is being loaded, though a helper may make the call. */
function declaringFile() {
  const stack = callers();
  const loading = stack.findIndex((name) => name.startsWith("node:internal/modules/"));
  return stack.slice(0, loading < 0 ? undefined : loading).findLast(isOwn) ?? "";
}

function failureOf({ name, operator, actual, expected, error }) {
  if (operator === "error") return messageOf(error);
  const values = operator === "fail" ? "" : `: expected ${inspect(expected)}, got ${inspect(actual)}`;
  return `AssertionError: ${name ?? error?.message}${values}`.slice(0, 2000);
}

/** Adds a row for the test and for each of its subtests, and keeps them up to date. */
function follow(test, file, parents, rows, folder) {
  const names = [...parents, test.name];
  const row = { file, name: names.join(" > "), status: "unknown", message: "" };
  const excuses = [];
  rows.push(row);
  test.on("prerun", () => {
    enterFile(file);
    rows.running = row;
    enterTest(folder, file, row.name);
  });
  test.on("test", (child) => follow(child, file, names, rows, folder));
  test.on("result", (result) => {
    if (typeof result === "string") return; // a comment
    excuses.push(Boolean(result.skip || result.todo));
    if (!result.ok && !result.todo && row.status !== "failed") Object.assign(row, { status: "failed", message: failureOf(result) });
  });
  test.prependListener("end", () => {
    leaveTest(folder);
    row.ended = true;
    const isExcused = test._skip || test._todo || (excuses.length > 0 && excuses.every(Boolean));
    if (row.status === "unknown") row.status = isExcused ? "skipped" : "passed";
  });
}

function isArmed(Test) {
  const test = new Test("canary");
  const results = [];
  test.on("result", (result) => results.push(result.ok));
  for (const [assertion, ...values] of LIES) test[assertion](...values);
  return results.length === LIES.length && !results.some(Boolean) && throws(canaryOf([]));
}

/** tape lets an error end the process, and with it every later test. */
function surviveErrors(Test) {
  const { run } = Test.prototype;
  Test.prototype.run = function () {
    try {
      run.call(this);
    } catch (error) {
      this.error(error || new Error("a value that is no error was thrown"));
      if (!this.calledEnd) this.end();
    }
  };
}

function reportAtExit(Test, rows, folder) {
  const unhandled = [];
  process.on("uncaughtExceptionMonitor", (error) => unhandled.push(messageOf(error)));
  process.on("exit", (status) => {
    const crash = status ? unhandled.at(-1) : undefined;
    if (crash && rows.running) Object.assign(rows.running, { status: "failed", message: crash });
    const unfinished = rows.some((row) => row.status === "unknown");
    if (callers().some(isOwn) && (unfinished || !rows.length)) return; // the project has called `process.exit`
    noteCanary(folder, isArmed(Test));
    writeReport(folder, rows, { unfinished, unhandled: crash && !rows.running ? [crash] : [] });
  });
}

exports.watch = (folder) => {
  const rows = [];
  const isAsked = (test) => !plan.names.length || plan.names.some((name) => `${name} > `.startsWith(`${test.name} > `));
  onLoad(/\/node_modules\/tape\/lib\/test\.js$/, ({ exports: Test }) => {
    delete process.env.TDR_LAUNCH; // a process that a test forks is left alone
    surviveErrors(Test);
    reportAtExit(Test, rows, folder);
    exitOnceFailed(() => rows.some((row) => row.status === "failed") && rows.every((row) => !row.name || row.ended));
  });
  onLoad(/\/node_modules\/tape\/lib\/results\.js$/, ({ exports: Results }) => {
    const { push } = Results.prototype;
    Results.prototype.push = function (test) {
      const file = declaringFile();
      const isDue = isChosen(file) || Boolean(process.env.TDR_SCRIPT);
      if (isDue && isAsked(test)) follow(test, file, [], rows, folder);
      else test._skip = true;
      return push.call(this, test);
    };
  });
  onLoad(/\/node_modules\/tape\/bin\/import-or-require\.js$/, (module) => {
    const load = module.exports;
    const fail = (file, error) => void (isChosen(file) && rows.push({ file, name: "", status: "failed", message: messageOf(error) }));
    module.exports = (file) => {
      try {
        return load(file)?.catch((error) => fail(file, error));
      } catch (error) {
        return fail(file, error);
      }
    };
  });
};
