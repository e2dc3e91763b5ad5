// Runs a step of the script that is no test runner, such as a build or a linter, and notes how it ended.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const { fileURLToPath } = require("node:url");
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

/** The project's files that a step runs, by V8's own record of a second try. They may show it to be a test runner. */
function filesRunBy(argv, env) {
  const folder = fs.mkdtempSync(`${plan.results}/loaded-`);
  spawnSync(process.execPath, argv, { env: { ...env, NODE_V8_COVERAGE: folder }, stdio: "ignore" });
  const scripts = fs.readdirSync(folder).flatMap((name) => scriptsIn(`${folder}/${name}`));
  const files = scripts.map(({ url }) => (url.startsWith("file:") ? fileURLToPath(url) : url));
  const own = files.filter((file) => file.startsWith(`${plan.root}/`) && !file.includes("/node_modules/"));
  return [...new Set(own)].map((file) => file.slice(plan.root.length + 1));
}

function scriptsIn(record) {
  try {
    return JSON.parse(fs.readFileSync(record, "utf8")).result;
  } catch {
    return []; // of a process that is still writing it
  }
}

/** Returns the status for the script to see. */
exports.runStep = (program) => {
  const words = [program.name, ...program.args.filter(isAlwaysGiven)];
  if (!plan.checks && onlyChecks(program) && !plan.steps.includes(words.join(" "))) return 0;
  const before = countLaunches();
  const env = { ...process.env, TDR_STEP_OF: process.pid };
  const argv = [...process.execArgv, ...process.argv.slice(1)];
  const ending = spawnSync(process.execPath, argv, { env, stdio: "inherit" });
  if (ending.signal === "SIGKILL") {
    console.error(KILLED);
    return 1;
  }
  const step = { words, cwd: process.cwd(), status: ending.status ?? 128, launches: countLaunches() - before };
  if (plan.checks && step.status && !step.launches && !onlyChecks(program)) step.ran = filesRunBy(argv, env);
  fs.writeFileSync(`${plan.results}/step-${process.hrtime.bigint()}-${process.pid}.json`, JSON.stringify(step));
  return scriptAsksForStatus() ? step.status : 0;
};
