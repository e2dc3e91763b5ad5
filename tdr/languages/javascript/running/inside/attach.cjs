// Preloaded into each Node process of the project's test script. A runner or a step is started again under TDR's watch.
"use strict";
const fs = require("node:fs");
const path = require("node:path");

const RUNNERS = ["vitest", "jest", "mocha", "ava", "tape", "tap"];
const UNREAD = /\/node_modules\/(uvu|jasmine|karma|qunit|cypress|@playwright\/test)\//;
// These run, in their own process, a program that is among their arguments. The first is nyc's, before version 15.
const LOADERS = /\/\.?node-spawn-wrap-[^/]*\/node$|\/node_modules\/(ts-node\/dist\/bin[^/]*|.*\/_babel-node\.js)$/;
const RUNS_NO_TEST = /^(--version|--help|--listTests|--showConfig|--clearCache|--init)$/;
const TEST_NAME = /(^|[/._-])(tests?|specs?|checks?|verify|smoke)([/._-]|$)/;
const TOOL_NAME = /(^|[/._-])(build|bundle|compile|clean|lint|format|gen|generate|prepare|setup|serve|server|fixtures?)([/._-]|$)/;

function realPath(word) {
  try {
    return require.resolve(path.resolve(word));
  } catch {
    return "";
  }
}

/** The program that this process runs, with the words before and after it. Its `file` is "" if there is none. */
function program() {
  const words = process.argv.slice(1);
  const hasNone = process.execArgv.some((option) => /^(-[cep]|--(check|eval|print)(=.*)?)$/s.test(option));
  if (hasNone || !words.length) return { file: "" };
  const isProgram = (word, n) => n > 0 && !words[n - 1].startsWith("-") && realPath(word);
  const place = LOADERS.test(realPath(words[0])) ? Math.max(0, words.findIndex(isProgram)) : 0;
  const [word, ...args] = words.slice(place);
  return { loader: words.slice(0, place), name: path.parse(word).name, file: realPath(word), args };
}

/** Whether the package script that is running spells out this program. */
function isSpelt(name) {
  const words = (process.env.npm_lifecycle_script ?? "").split(/[\s;&|()'"/]+/);
  return words.some((word) => path.parse(word).name === name);
}

/** The commands by which a package offers this file. pnpm starts `xo` by the file's own path, as `xo/dist/cli.js`. */
function commandsFor(file) {
  const [folder] = /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(file) ?? [];
  if (!folder || !fs.existsSync(`${folder}/package.json`)) return [];
  const { name = "", bin } = require(`${folder}/package.json`);
  const commands = typeof bin === "string" ? { [path.basename(name)]: bin } : (bin ?? {});
  return Object.keys(commands).filter((command) => realPath(`${folder}/${commands[command]}`) === file);
}

/** Runs it as a step, if the script spells it out. */
function runIfStep(found) {
  const name = isSpelt(found.name) ? found.name : commandsFor(found.file).find(isSpelt);
  if (name) process.exit(require("./step.cjs").runStep({ ...found, name }));
}

/** Whether it is a program of the project that checks something, as `node check.js` does. */
function isTestScript({ file, name }, root) {
  if (!file.startsWith(`${root}/`) || file.includes("/node_modules/")) return false;
  const relative = path.relative(root, file);
  if (/[._-](test|spec)\.\w+$/.test(relative)) return true;
  if (TOOL_NAME.test(relative)) return false;
  return TEST_NAME.test(relative) || (isSpelt(name) && /^test/.test(process.env.npm_lifecycle_event));
}

function runnerOf({ file, args }) {
  if (!file.includes("/node_modules/") || args.some((word) => RUNS_NO_TEST.test(word))) return undefined;
  return RUNNERS.find((kind) => require(`./runners/${kind}.cjs`).isStartedBy(file, args));
}

function attach() {
  const { plan } = require("./plan.cjs");
  const launch = (kind, found) => process.exit(require("./launch.cjs").launch(kind, found));
  if (process.execArgv.includes("--test")) launch("node", { loader: [], file: "", args: process.argv.slice(1) });
  const found = program();
  if (!found.file) return;
  const runner = runnerOf(found);
  if (runner) launch(runner, found);
  if (process.env.TDR_IN_SCRIPT || process.send) return;
  if (UNREAD.test(found.file)) fs.writeFileSync(`${plan.results}/unread`, UNREAD.exec(found.file)[1]);
  else if (isTestScript(found, plan.root)) launch("script", found);
  else runIfStep(found);
}

const isTheScriptItself = process.execArgv.includes(`--require=${__dirname}/canary.cjs`);
const isTheStepItself = process.env.TDR_STEP_OF === String(process.ppid);
if (require("node:worker_threads").isMainThread && !isTheScriptItself && !isTheStepItself) attach();
