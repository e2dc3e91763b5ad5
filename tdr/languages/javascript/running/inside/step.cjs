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
  ...["oxfmt", "markdownlint-cli2", "lockfile-lint", "depcheck", "template-oss-check", "cost-of-modules"],
]);
const COMPILERS = new Set(["tsc", "tsgo", "vue-tsc"]);
const MOST_OUTPUT = 500_000; // characters

const onlyChecks = ({ name, args }) => CHECKERS.has(name) || args.includes("audit") || args.includes("--noEmit");
const runsNoTest = (program) => onlyChecks(program) || COMPILERS.has(program.name);
const countLaunches = () => fs.readdirSync(plan.results).filter((name) => name.startsWith("launch-")).length;

/** What a glob expands to differs from commit to commit, and so does whether it expands. Neither may name a step. */
function isAlwaysGiven(word) {
  const script = process.env.npm_lifecycle_script;
  const isBareGlob = /[*?[]/.test(word) && script.includes(` ${word}`);
  return script.includes(word) && !isBareGlob;
}

/** What it writes goes to files, since a server that it leaves behind would hold a pipe open. */
function runAndRead(argv, env) {
  const folder = fs.mkdtempSync(`${plan.results}/output-`);
  const files = [`${folder}/stdout`, `${folder}/stderr`];
  const ending = spawnSync(process.execPath, argv, { env, stdio: ["inherit", ...files.map((file) => fs.openSync(file, "w"))] });
  const [stdout, stderr] = files.map((file) => fs.readFileSync(file));
  return { ...ending, stdout, stderr };
}

const outputOf = ({ stdout, stderr }) => `${stdout}\n${stderr}`.slice(0, MOST_OUTPUT);

/** Only a step that runs no test is read as it runs, so that a run which is cut short still shows its tests. */
function firstTry(program, argv, env) {
  if (!runsNoTest(program)) return spawnSync(process.execPath, argv, { env, stdio: "inherit" });
  const ending = runAndRead(argv, env);
  spawnSync("cat", { input: ending.stdout, stdio: ["pipe", 1, "ignore"] }); // `process.exit` would cut a write short
  spawnSync("cat", { input: ending.stderr, stdio: ["pipe", 2, "ignore"] });
  return ending;
}

/** What any other step says, and the project's files that it runs by V8's own record. They may show it to be a test runner. */
function secondTry(argv, env) {
  const folder = fs.mkdtempSync(`${plan.results}/loaded-`);
  const output = outputOf(runAndRead(argv, { ...env, NODE_V8_COVERAGE: folder }));
  const scripts = fs.readdirSync(folder).flatMap((name) => scriptsIn(`${folder}/${name}`));
  const files = scripts.map(({ url }) => (url.startsWith("file:") ? fileURLToPath(url) : url));
  const own = files.filter((file) => file.startsWith(`${plan.root}/`) && !file.includes("/node_modules/"));
  return { output, ran: [...new Set(own)].map((file) => file.slice(plan.root.length + 1)) };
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
  const isAsked = (plan.checks && plan.lints) || plan.steps.includes(words.join(" "));
  if (onlyChecks(program) && !isAsked) return 0;
  const before = countLaunches();
  const env = { ...process.env, TDR_STEP_OF: process.pid };
  const argv = [...process.execArgv, ...process.argv.slice(1)];
  const ending = firstTry(program, argv, env);
  if (ending.signal === "SIGKILL") {
    console.error(KILLED);
    return 1;
  }
  const step = { words, cwd: process.cwd(), status: ending.status ?? 128, launches: countLaunches() - before };
  if (plan.checks && step.status && !step.launches) {
    Object.assign(step, runsNoTest(program) ? { output: outputOf(ending) } : secondTry(argv, env));
  }
  fs.writeFileSync(`${plan.results}/step-${process.hrtime.bigint()}-${process.pid}.json`, JSON.stringify(step));
  return scriptAsksForStatus() ? step.status : 0;
};
