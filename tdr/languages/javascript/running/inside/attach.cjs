// Preloaded into each Node process of the project's test script. A test runner is started again, with TDR attached.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const UNREAD = /\/node_modules\/(jest|jest-cli|mocha|ava|tap|tape|uvu|jasmine|karma|qunit|cypress|@playwright\/test)\//;
const VITEST = /\/node_modules\/vitest\/(vitest\.mjs|dist\/cli[^/]*)$/;
const TEST_NAME = /(^|[/._-])(tests?|specs?|checks?|verify|smoke)([/._-]|$)/;
const TOOL_NAME = /(^|[/._-])(build|bundle|compile|clean|lint|format|gen|generate|prepare|setup|serve|server|fixtures?)([/._-]|$)/;

/** The real path of the program that this process runs, or "". */
function program() {
  if (process.execArgv.some((option) => /^(-[cep]|--(check|eval|print)(=.*)?)$/s.test(option))) return "";
  try {
    return require.resolve(path.resolve(process.argv[1]));
  } catch {
    return "";
  }
}

/** Whether the package script that is running spells out this program. */
function isNamed() {
  const words = (process.env.npm_lifecycle_script ?? "").split(/[\s;&|()'"/]+/);
  return words.map((word) => path.parse(word).name).includes(path.parse(process.argv[1]).name);
}

/** Whether it is a program of the project that checks something, as `node check.js` does. */
function isTestScript(file, root) {
  if (!file.startsWith(`${root}/`) || file.includes("/node_modules/") || process.send) return false;
  const name = path.relative(root, file);
  if (/[._-](test|spec)\.\w+$/.test(name)) return true;
  if (TOOL_NAME.test(name)) return false;
  return TEST_NAME.test(name) || (isNamed() && /^test/.test(process.env.npm_lifecycle_event));
}

/** A failure that `;` or `||` hides from the script's own status. */
function recordFailure(folder) {
  const name = [path.basename(process.argv[1]), ...process.argv.slice(2)].join(" ");
  process.on("exit", (status) => {
    if (Number(status)) fs.writeFileSync(`${folder}/step-${process.pid}.json`, JSON.stringify({ name, status }));
  });
}

function attach() {
  const { plan, launch, thisProcess } = require("./launch.cjs");
  const start = (kind, file) => process.exit(launch(thisProcess(kind, file)));
  if (process.execArgv.includes("--test")) start("node", "");
  const file = program();
  if (VITEST.test(file) && !/^(bench|list|init|-v|--version|-h|--help)$/.test(process.argv[2])) start("vitest", file);
  if (!file || process.env.TDR_IN_SCRIPT) return;
  if (UNREAD.test(file)) fs.writeFileSync(`${plan.results}/unread`, UNREAD.exec(file)[1]);
  else if (isTestScript(file, plan.root)) start("script", file);
  else if (isNamed()) recordFailure(plan.results);
}

const isTheScriptItself = process.execArgv.includes(`--require=${__dirname}/canary.cjs`);
if (require("node:worker_threads").isMainThread && !isTheScriptItself) attach();
