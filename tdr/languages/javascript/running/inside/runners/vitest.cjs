// Vitest. Its reporter does the rest.
"use strict";
const path = require("node:path");
const { plan } = require("../plan.cjs");
const { enterTest, leaveTest } = require("../watching.cjs");
const { withOptions, without } = require("../words.cjs");

const COVERAGE_VALUE = /^--coverage\.(provider|reporter|reportsDirectory|include|exclude|extension|thresholds\.(lines|functions|branches|statements))$/;

exports.isStartedBy = (file, args) =>
  /\/node_modules\/vitest\/(vitest\.mjs|dist\/cli[^/]*)$/.test(file) && !/^(bench|list|init|-v|-h)$/.test(args[0]);

exports.command = (call) => {
  if (plan.files?.length === 0) return null;
  const ours = /^(-w$|-u$|--run$|--(watch|update|bail|allowOnly|passWithNoTests|typecheck))/;
  let words = without(call.args, ours, /^--(bail|typecheck\.(tsconfig|checker))$/);
  if (/^(watch|dev)$/.test(words[0])) words[0] = "run";
  const added = ["--run", "--allowOnly=false", "--passWithNoTests"];
  const isVersion0 = call.version.startsWith("0.");
  const outside = isVersion0 ? "/@fs" : ""; // or it takes a path to start at the project's root
  added.push(`--reporter=${outside}${path.dirname(__dirname)}/node_modules/reporter.mjs`);
  // Its type checks write into Vitest's own folder, and the `types` layer runs tsc. Version 0 lacks these options.
  if (!isVersion0) added.push("--bail=0", "--typecheck.enabled=false");
  if (!words.some((word) => word.startsWith("--reporter"))) added.push("--reporter=dot");
  if (plan.seed !== null) {
    words = without(words, /^--sequence\.(shuffle|seed)/, /seed$/);
    added.push("--sequence.shuffle.tests", `--sequence.seed=${plan.seed}`);
  }
  if (!plan.checks) {
    words = without(words, /^--(no-)?coverage/, COVERAGE_VALUE);
    added.push(isVersion0 ? "--no-coverage" : "--coverage.enabled=false");
  }
  return { args: withOptions(words, added), preloads: plan.patience ? ["preload"] : [] };
};

/** For the hook that the reporter adds to each file. What a hook returns is called after the test. */
exports.watch = (folder) => {
  const titles = (task) => (task && !task.filepath ? [...titles(task.suite), task.name] : []);
  process.tdrEnter = (task) => {
    enterTest(folder, task.file.filepath, titles(task).join(" > "));
    return () => leaveTest(folder);
  };
};
