// Jest 22 and later. Its own JSON has the results. The watch narrows the run and plants a canary in each file.
"use strict";
const fs = require("node:fs");
const { stripVTControlCharacters } = require("node:util");
const { EXPECTS } = require("../lies.cjs");
const { isChosen, plan } = require("../plan.cjs");
const { canaryOf, enterFile, enterOrFail, exitOnceFailed, leaveTest } = require("../watching.cjs");
const { noteCanary, onLoad, writeReport } = require("../watching.cjs");
const { PRELOAD, exactly, withOptions, without } = require("../words.cjs");

const OURS = /^(-[buo]|--(bail|watch|watchAll|watchman|ci|json|outputFile|update-?[sS]napshot|onlyChanged|passWithNoTests|cacheDirectory)(=.*)?)$/;
const SEARCH = /\/(@jest\/core|jest-cli)\/build\/(SearchSource|search_source|index)\.js$/;
const FRAMEWORK = /\/(jest-circus\/(runner|build\/runner|build\/legacy[^/]*\/jest_?[aA]dapter)|jest-jasmine2\/build\/index)\.js$/;
const STATUSES = { passed: "passed", failed: "failed", pending: "skipped", todo: "skipped", skipped: "skipped", disabled: "skipped" };

exports.isStartedBy = (file) => /\/node_modules\/((jest|jest-cli)\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(file);

exports.command = (call, folder) => {
  if (plan.files?.length === 0) return null;
  const isCount = (word, n) => /^(-b|--bail)$/.test(call.args[n - 1]) && /^\d+$/.test(word);
  let words = without(call.args.filter((word, n) => !isCount(word, n)), OURS, /^--(outputFile|cacheDirectory)$/);
  const added = ["--ci", "--json", `--outputFile=${folder}/jest.json`, "--watchman=false", "--passWithNoTests"];
  added.push(Number.parseInt(call.version) < 24 ? "--bail=false" : "--bail=0");
  added.push(`--cacheDirectory=${plan.root}/node_modules/.cache/jest`); // the tree's own, which serves each mutant
  if (!plan.checks) {
    words = without(words, /^--(no-)?(coverage|collectCoverage)(=.*)?$/);
    added.push("--coverage=false");
  }
  if (plan.names.length) {
    words = without(words, /^(-t|--testNamePattern)(=.*)?$/, /^[^=]*$/);
    added.push(`--testNamePattern=${plan.names.map((name) => exactly(name.replaceAll(" > ", " "))).join("|")}`);
  }
  return { options: [PRELOAD, ...call.options], args: withOptions(words, added) };
};

function narrow(SearchSource) {
  const find = SearchSource?.prototype?.getTestPaths;
  if (!find) return;
  SearchSource.prototype.getTestPaths = async function (...words) {
    const found = await find.apply(this, words);
    return { ...found, tests: found.tests.filter((test) => isChosen(test.path)) };
  };
}

/** Notes which test is running, and makes one that is marked `failing` count as skipped. */
function followTests(environment, folder, file) {
  const own = environment.handleTestEvent?.bind(environment);
  const titles = (block) => (block.parent ? [...titles(block.parent), block.name] : []);
  environment.handleTestEvent = (event, state) => {
    if (event.name === "test_start") enterOrFail(folder, file, titles(event.test).join(" > "), event.test);
    if (/^test_(done|skip|todo)$/.test(event.name)) leaveTest(folder);
    if (event.name === "test_done" && event.test.failing && !event.test.errors.length) event.test.status = "skip";
    return own?.(event, state);
  };
}

/** Once the file has loaded, so that the canary meets `test` and `expect` as the code under test has left them. */
function plantAfterLoad(environment, runtime, file) {
  const plant = (exported) => {
    const globals = environment.global.test ? environment.global : runtime.getGlobalsFromEnvironment();
    const canary = canaryOf(EXPECTS, globals.expect);
    globals.it(plan.canary, canary);
    globals.test(plan.canary, canary);
    return exported;
  };
  const { requireModule, unstable_importModule: importModule } = runtime;
  runtime.requireModule = function (from, name) {
    const exported = requireModule.apply(this, arguments);
    return from === file && !name ? plant(exported) : exported;
  };
  runtime.unstable_importModule = async function (from, name) {
    const exported = await importModule.apply(this, arguments);
    return from === file && !name ? plant(exported) : exported;
  };
}

/** Jest never sees the canaries' failures, so its status and its thresholds are as they would be. */
function takeCanaries(result, folder) {
  const canaries = result.testResults.filter((test) => test.title === plan.canary);
  const count = (status) => canaries.filter((test) => test.status === status).length;
  if (canaries.length) noteCanary(folder, !count("passed"));
  result.testResults = result.testResults.filter((test) => !canaries.includes(test));
  result.numFailingTests -= count("failed");
  result.numPendingTests -= count("pending");
  const failures = (result.failureMessage ?? "").split(/^(?=.*● )/m);
  result.failureMessage = failures.filter((text) => !text.includes(plan.canary)).join("") || null;
  return result;
}

function watched(runFile, folder) {
  const runWatched = async (globalConfig, config, environment, runtime, file, ...rest) => {
    enterFile(file);
    enterFile(file, environment.global.process.env);
    followTests(environment, folder, file);
    plantAfterLoad(environment, runtime, file);
    return takeCanaries(await runFile(globalConfig, config, environment, runtime, file, ...rest), folder);
  };
  return Object.assign(runWatched, { isWatched: true });
}

const resultsIn = (folder) => (fs.existsSync(`${folder}/jest.json`) ? JSON.parse(fs.readFileSync(`${folder}/jest.json`, "utf8")) : null);

exports.watch = (folder) => {
  if (!process.env.JEST_WORKER_ID) exitOnceFailed(() => resultsIn(folder)?.success === false);
  onLoad(SEARCH, (module) => narrow(module.exports.SearchSource ?? module.exports.default ?? module.exports));
  onLoad(FRAMEWORK, (module) => {
    const runFile = module.exports.default ?? module.exports;
    if (!runFile.isWatched) module.exports = watched(runFile, folder);
  });
};

/** Less the heading that Jest puts over a file's error. */
const plainly = (text) => stripVTControlCharacters(text ?? "").replace(/^\s*● Test suite failed to run/, "").trim().slice(0, 2000);

function* rowsOf({ name: file, assertionResults: tests, status, message }) {
  for (const test of tests) {
    const name = [...test.ancestorTitles, test.title].join(" > ");
    yield { file, name, status: STATUSES[test.status] ?? "unknown", message: plainly(test.failureMessages?.[0]) };
  }
  if (status === "failed" && !tests.some((test) => test.status === "failed")) {
    yield { file, name: "", status, message: plainly(message) };
  }
}

exports.finish = (folder) => {
  const { testResults: files, numTotalTestSuites: due } = resultsIn(folder) ?? {};
  if (!files) return;
  if (files.some((file) => /terminated by another process: signal=SIGKILL/.test(file.message))) {
    fs.writeFileSync(`${folder}/killed`, "");
  }
  const place = (file) => `${file.name} ${file.assertionResults.map((test) => test.status)}`; // `projects` may share a file
  const rows = files.sort((a, b) => place(a).localeCompare(place(b))).flatMap((file) => [...rowsOf(file)]);
  writeReport(folder, rows, { unfinished: files.length < due });
};
