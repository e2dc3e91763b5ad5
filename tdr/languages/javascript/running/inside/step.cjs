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

/** Returns the status for the script to see. */
exports.runStep = (program) => {
  // What a glob expands to differs from commit to commit, so it is no part of the name.
  const written = program.args.filter((word) => process.env.npm_lifecycle_script.includes(word));
  const words = [program.name, ...written];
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
