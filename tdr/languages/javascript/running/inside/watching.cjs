// For code that watches a runner from inside its process, and leaves a report in the launch's folder.
"use strict";
const assert = require("node:assert");
const { rmSync, writeFileSync } = require("node:fs");
const Module = require("node:module");
const { setInterval } = require("node:timers");
const { fileURLToPath } = require("node:url");
const { runInThisContext } = require("node:vm");
const { threadId } = require("node:worker_threads");
const { ASSERTS, mustThrow } = require("./lies.cjs");
const { plan } = require("./plan.cjs");

/** Calls `patch` with each CommonJS module whose path matches, once it has loaded. */
exports.onLoad = (pattern, patch) => {
  const { load } = Module.prototype;
  Module.prototype.load = function (file) {
    const result = load.apply(this, arguments);
    if (pattern.test(file)) patch(this);
    return result;
  };
};

exports.messageOf = (error) => (error ? `${error.name ?? "Error"}: ${error.message ?? error}`.slice(0, 2000) : "");

/** The files on the stack, innermost first, less TDR's own. */
exports.callers = () => {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, frames) => frames, stackTraceLimit: 50 });
  const names = new Error().stack.map((frame) => frame.getFileName() ?? "");
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const paths = names.map((name) => (name.startsWith("file:") ? fileURLToPath(name) : name));
  return paths.filter((name) => !name.startsWith(__dirname));
};

/** One JSON line for each row, and a last line that shows nothing was cut off. */
exports.writeReport = (folder, rows, last = {}) => {
  const lines = [...rows, { end: true, ...last }].map((row) => `${JSON.stringify(row)}\n`);
  writeFileSync(`${folder}/report`, lines.join(""));
};

/** Says whose tests run from here on, to `probe.cjs` in this process and in those that it starts. */
exports.enterFile = (file, env = process.env) => {
  if ("TDR_TEST_FILE" in env) env.TDR_TEST_FILE = file;
};

const noteOf = (folder) => `${folder}/running-${process.pid}-${threadId}`;

/** Leaves a note until the test ends, by whose age TDR sees a hang. It throws for a test that has hung before. */
exports.enterTest = (folder, file, name) => {
  const test = `${file}::${name}`;
  if (plan.hung.includes(test)) throw Object.assign(new Error("the test did not end in time"), { name: "Hung" });
  if (plan.patience) writeFileSync(noteOf(folder), test);
};

/** For a runner that must not see an error at that moment: the test's function is replaced by one that throws it. */
exports.enterOrFail = (folder, file, name, test) => {
  try {
    exports.enterTest(folder, file, name);
  } catch (error) {
    test.fn = () => Promise.reject(error);
    test.async = false; // so Mocha waits for no callback
  }
};

exports.leaveTest = (folder) => {
  if (plan.patience) rmSync(noteOf(folder), { force: true });
};

/** A test that fails often leaves a server open, and the runner would then wait for ever after its last test. */
exports.exitOnceFailed = (hasEndedInFailure) => {
  let hasHadTime = false;
  const look = () => {
    if (hasHadTime) process.exit(1);
    hasHadTime = hasEndedInFailure();
  };
  setInterval(look, 1000).unref();
};

/** A function that throws only if each lie does. In a lie, `__a` is `node:assert` and `__e` is `expect`. */
exports.canaryOf = (lies, expect) => runInThisContext(`(__a, __e) => ${mustThrow([...ASSERTS, ...lies])}`)(assert, expect);

exports.throws = (canary) => {
  try {
    canary();
    return false;
  } catch {
    return true;
  }
};

exports.noteCanary = (folder, failed) => writeFileSync(`${folder}/${failed ? "armed" : "disarmed"}`, "");
