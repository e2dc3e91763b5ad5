// Mocha. The project's own reporter stays, and the watch listens to the same events.
"use strict";
const { createRequire } = require("node:module");
const path = require("node:path");
const { CHAI } = require("../lies.cjs");
const { isChosen, isNamed, plan } = require("../plan.cjs");
const { canaryOf, enterFile, enterOrFail, exitOnceFailed, leaveTest } = require("../watching.cjs");
const { messageOf, noteCanary, onLoad, writeReport } = require("../watching.cjs");
const { withOptions, without } = require("../words.cjs");

exports.isStartedBy = (file) => /\/node_modules\/mocha\/bin\/_?mocha(\.c?js)?$/.test(file);

exports.command = (call) => {
  if (plan.files?.length === 0) return null;
  const words = without(call.args, /^(-[wp]|--(watch|parallel))$/);
  const added = Number.parseInt(call.version) < 8 ? [] : ["--no-parallel"];
  return { args: withOptions(words, added), preloads: ["preload"] }; // it may start itself again, with options for Node
};

const titles = (node) => (node.parent ? [...titles(node.parent), node.title] : []);
const nameOf = (test) => titles(test).join(" > ");
const fileOf = (node) => node.file ?? (node.parent ? fileOf(node.parent) : "");
const testsIn = (suite) => [...suite.tests, ...suite.suites.flatMap(testsIn)];

/** One file at a time, so that one which cannot be loaded spoils no other. `failures` gets a row for each such file. */
function loadApart(Mocha, failures) {
  const { loadFiles, loadFilesAsync } = Mocha.prototype;
  const fail = (mocha, file, error) => {
    failures.push({ file: path.resolve(file), name: "", status: "failed", message: messageOf(error) });
    mocha.ui(mocha.options.ui); // or the next file's tests would go into the suite that was left open
  };
  const withOnly = (mocha, file) => Object.create(mocha, { files: { value: [file] } });
  Mocha.prototype.loadFiles = function (done) {
    for (const file of this.files) {
      try {
        loadFiles.call(withOnly(this, file));
      } catch (error) {
        fail(this, file, error);
      }
    }
    done?.();
  };
  if (!loadFilesAsync) return;
  Mocha.prototype.loadFilesAsync = async function (...options) {
    if (this.lazyLoadFiles) this.lazyLoadFiles(true);
    else this.loadAsync = true; // Mocha 7
    for (const file of this.files) await loadFilesAsync.apply(withOnly(this, file), options).catch((error) => fail(this, file, error));
  };
}

/** Every file is loaded, since any of them may hold the hooks of all. */
function narrow(suite) {
  suite.bail(false);
  suite.tests = suite.tests.filter((test) => isChosen(fileOf(test)) && isNamed(nameOf(test)));
  suite.suites.forEach(narrow);
}

/** For Chai 5 and later, an ES module whose loading is not seen. An older Node cannot `require` one. */
function installedChai() {
  try {
    return createRequire(path.resolve("package.json"))("chai");
  } catch {
    return undefined;
  }
}

/** Through the global function, as the code under test has left it. With no such function, it is added directly. */
function plant(Mocha, root, chai) {
  const canary = canaryOf(chai ? CHAI : [], chai?.expect);
  (globalThis.it ?? globalThis.test)?.(plan.canary, canary);
  const [planted = new Mocha.Test(plan.canary, canary)] = testsIn(root).filter((test) => test.title === plan.canary);
  if (planted.parent) planted.parent.tests.pop();
  return planted.fn;
}

/** A row for each test, in the order in which they ended. A test that never started has failed if its hook has. */
function follow(runner, folder) {
  const rows = new Map();
  const note = (test, status, error) => {
    const key = test.retriedTest?.() ?? test;
    const row = { file: fileOf(test), name: nameOf(test), status, message: messageOf(error) };
    if (rows.get(key)?.status !== "failed") rows.set(key, row);
    leaveTest(folder);
  };
  runner.on("suite", (suite) => enterFile(fileOf(suite)));
  runner.on("test", (test) => {
    enterFile(fileOf(test));
    enterOrFail(folder, fileOf(test), nameOf(test), test);
  });
  runner.on("pass", (test) => note(test, "passed"));
  runner.on("pending", (test) => note(test, "skipped"));
  runner.on("fail", (test, error) => {
    const waiting = test.type === "hook" ? testsIn(test.parent).filter((each) => !rows.has(each)) : [];
    for (const each of waiting.length ? waiting : [test]) note(each, "failed", error);
  });
  return rows;
}

/** It is called by itself, so that no hook of the project runs once more. A wrapper may have made it asynchronous. */
function tryCanary(planted, folder) {
  const note = (failed) => noteCanary(folder, Boolean(failed));
  try {
    const result = planted(note);
    if (result?.then) result.then(() => note(false), () => note(true));
    else if (!planted.length) note(false);
  } catch {
    note(true);
  }
}

exports.watch = (folder) => {
  const failures = [];
  let chai;
  onLoad(/\/node_modules\/chai\/index\.js$/, (module) => (chai = module.exports));
  onLoad(/\/node_modules\/mocha\/lib\/mocha\.c?js$/, ({ exports: Mocha }) => {
    loadApart(Mocha, failures);
    const { run } = Mocha.Runner.prototype;
    Mocha.Runner.prototype.run = function (...options) {
      Mocha.Runner.prototype.run = run; // a test may run Mocha too
      delete process.env.TDR_LAUNCH;
      const planted = plant(Mocha, this.suite, chai ?? installedChai());
      narrow(this.suite);
      const rows = follow(this, folder);
      this.prependListener("end", () => {
        writeReport(folder, [...failures.filter((row) => isChosen(row.file)), ...rows.values()], { unfinished: Boolean(this._abort) });
        tryCanary(planted, folder);
        exitOnceFailed(() => this.failures > 0 || failures.length > 0);
      });
      return run.apply(this, options);
    };
  });
};
