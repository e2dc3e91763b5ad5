// Runs a step of the script that is no test runner, such as a build or a linter, and notes how it ended.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { KILLED, scriptAsksForStatus } = require("./launch.cjs");
const { plan } = require("./plan.cjs");

// These make nothing that a test could need, so a run of a few tests goes without them.
const CHECKERS = new Set([
  ...["eslint", "tslint", "jshint", "xo", "standard", "semistandard", "ts-standard", "biome", "oxlint", "stylelint"],
  ...["prettier", "dprint", "eclint", "markdownlint", "remark", "evalmd", "cspell", "knip", "publint", "attw"],
  ...["tsd", "tstyche", "dtslint", "flow", "size-limit", "bundlesize", "aud"],
]);

const onlyChecks = ({ name, args }) => CHECKERS.has(name) || args.includes("audit") || args.includes("--noEmit");
const countLaunches = () => fs.readdirSync(plan.results).filter((name) => name.startsWith("launch-")).length;

/** What a glob expands to differs from commit to commit, and so does whether it expands. Neither may name a step. */
function isAlwaysGiven(word) {
  const script = process.env.npm_lifecycle_script;
  const isBareGlob = /[*?[]/.test(word) && script.includes(` ${word}`);
  return script.includes(word) && !isBareGlob;
}

/** Returns the status for the script to see. */
exports.runStep = (program) => {
  const words = [program.name, ...program.args.filter(isAlwaysGiven)];
  if (!plan.checks && onlyChecks(program) && !plan.steps.includes(words.join(" "))) return 0;
  const before = countLaunches();
  const env = { ...process.env, TDR_STEP_OF: process.pid };
  const ending = spawnSync(process.execPath, [...process.execArgv, ...process.argv.slice(1)], { env, stdio: "inherit" });
  if (ending.signal === "SIGKILL") {
    console.error(KILLED);
    return 1;
  }
  const step = { words, cwd: process.cwd(), status: ending.status ?? 128, launches: countLaunches() - before };
  fs.writeFileSync(`${plan.results}/step-${process.hrtime.bigint()}-${process.pid}.json`, JSON.stringify(step));
  return scriptAsksForStatus() ? step.status : 0;
};
