// Starts one test runner as the project's script did, with TDR's reporter, canary and coverage.
// Run as a program, it starts again the launches that the plan lists.
"use strict";
const { spawnSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const plan = JSON.parse(fs.readFileSync(`${__dirname}/plan.json`, "utf8"));
const ATTACH = `--require ${JSON.stringify(`${__dirname}/attach.cjs`)}`;
const HAS_GLOBS = Number.parseInt(process.versions.node) > 20;
const DISCOVERED = /(^|\/)(test\/.*|[^/]*[._-]test|test(-[^/]*)?)\.[cm]?[jt]s$/;
const COVERAGE_VALUE = /^--coverage\.(provider|reporter|reportsDirectory|include|exclude|extension|thresholds\.(lines|functions|branches|statements))$/;

/** What this process was started with, less TDR's part. */
function thisProcess(kind, file) {
  const env = { ...process.env };
  env.NODE_OPTIONS = (env.NODE_OPTIONS ?? "").replace(ATTACH, "").trim();
  env.PATH = (env.PATH ?? "").replaceAll(`${__dirname}/bin:`, "");
  delete env.TDR_IN_SCRIPT;
  const args = process.argv.slice(file ? 2 : 1);
  return { kind, file, args, env, node: process.execPath, options: process.execArgv, cwd: process.cwd() };
}

/** The words, less the options that match and their values. */
function without(words, option, takesValue) {
  const isValue = (n) => n > 0 && option.test(words[n - 1]) && takesValue.test(words[n - 1]);
  return words.filter((word, n) => !option.test(word) && !isValue(n));
}

/** Node wants a destination for each reporter once there are two. */
function reporters(call, folder) {
  const given = [...call.options, ...call.env.NODE_OPTIONS.split(/\s+/)];
  const count = (option) => given.filter((word) => word.split("=")[0] === option).length;
  return [
    ...(count("--test-reporter") ? [] : ["--test-reporter=tap"]),
    ...(count("--test-reporter-destination") ? [] : ["--test-reporter-destination=stdout"]),
    `--test-reporter=${__dirname}/node-reporter.mjs`,
    `--test-reporter-destination=${folder}/report`,
  ];
}

/** Whether `node --test`, with the call's paths, would run this file. */
function finds(call, file) {
  const within = (folder) => file.startsWith(`${folder}/`) && DISCOVERED.test(file.slice(path.dirname(folder).length));
  if (!call.args.length) return file.startsWith(`${call.cwd}/`) && isDiscovered(path.relative(call.cwd, file));
  const globbed = HAS_GLOBS ? (call.globbed ??= fs.globSync(call.args, { cwd: call.cwd })) : [];
  const places = [...call.args, ...globbed].map((word) => path.resolve(call.cwd, word));
  return places.some((place) => place === file || (within(place) && isRunnable(file)));
}

const isRunnable = (file) => file.endsWith("js") || Boolean(process.features.typescript);
const isDiscovered = (file) => DISCOVERED.test(file) && isRunnable(file);

/** Node 21 and later take each path for a glob, so that `app/[id]/a.test.js` would match nothing. */
function literal(call, word) {
  if (!HAS_GLOBS || !fs.existsSync(path.resolve(call.cwd, word))) return word;
  return word.replace(/[[\]*?()]/g, "[$&]").replace(/[{}]/g, "?");
}

/** The arguments for `node --test` or a script, or nothing if it has none of the selected files. */
function nodeArguments(call, folder) {
  const options = [`--require=${__dirname}/canary.cjs`, ...without(call.options, /^--watch/, /^--watch-path$/)];
  options.push(...reporters(call, folder), ...plan.names.map((name) => `--test-name-pattern=${name}`));
  if (call.kind === "script") {
    return !plan.files || plan.files.includes(call.file) ? [...options, call.file, ...call.args] : null;
  }
  const selected = plan.files?.filter((file) => finds(call, file)).map((file) => `./${path.relative(call.cwd, file)}`);
  return selected?.length === 0 ? null : [...options, ...(selected ?? call.args).map((word) => literal(call, word))];
}

function coverageOptions(call, folder) {
  // With `allowExternal`, a sibling package is measured too. Vitest 3 then wants absolute paths, and 5 relative ones.
  const paths = plan.cover.flatMap((file) => [file, path.relative(call.cwd, file)]);
  const included = paths.map((file) => `include=${file.replace(/[[\](){}*?]/g, "?")}`);
  const options = ["enabled", "provider=v8", "reporter=json", "reportOnFailure", "allowExternal"];
  options.push(`reportsDirectory=${folder}/istanbul`, "exclude=node_modules", ...included);
  return options.map((option) => `--coverage.${option}`);
}

function vitestArguments(call, folder, measure) {
  const ours = /^(-w$|--(watch|bail|allowOnly|passWithNoTests|typecheck))/;
  let words = without(call.args, ours, /^--(bail|typecheck\.(tsconfig|checker))$/);
  if (/^(watch|dev)$/.test(words[0])) words[0] = "run";
  words = words.filter((word) => word !== "--run");
  const added = ["--run", `--bail=${plan.trial ? 1 : 0}`, "--allowOnly=false", "--passWithNoTests"];
  added.push(`--reporter=${__dirname}/node_modules/reporter.mjs`);
  added.push("--typecheck.enabled=false"); // it writes into Vitest's own folder; the `types` layer runs tsc
  if (!words.some((word) => word.startsWith("--reporter"))) added.push("--reporter=dot");
  if (plan.seed !== null) {
    words = without(words, /^--sequence\.(shuffle|seed)/, /seed$/);
    added.push("--sequence.shuffle.tests", `--sequence.seed=${plan.seed}`);
  }
  if (measure || plan.files || plan.trial) {
    words = without(words, /^--(no-)?coverage/, COVERAGE_VALUE);
    added.push(...(measure ? coverageOptions(call, folder) : ["--coverage.enabled=false"]));
  }
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return [...call.options, call.file, ...words.slice(0, end), ...added, ...words.slice(end)];
}

/** The runner's exit status. Coverage that the script gathers for itself, as `c8` does, still reaches it. */
function start(call, folder, measure) {
  const args = call.kind === "vitest" ? vitestArguments(call, folder, measure) : nodeArguments(call, folder);
  if (!args) return null;
  const env = { ...call.env, TDR_LAUNCH: folder };
  if (measure) env.NODE_V8_COVERAGE = `${folder}/v8`;
  if (measure && call.kind === "vitest") env.NODE_OPTIONS += ` --import ${JSON.stringify(`${__dirname}/resolve.mjs`)}`;
  if (call.kind === "script" && !fs.readFileSync(call.file, "utf8").includes("node:test")) {
    env.TDR_IN_SCRIPT = "1"; // it may only be there to start a runner
    env.NODE_OPTIONS = `${ATTACH} ${env.NODE_OPTIONS}`;
  }
  const { status, signal } = spawnSync(call.node, args, { cwd: call.cwd, env, stdio: "inherit" });
  if (signal === "SIGKILL") fs.writeFileSync(`${folder}/killed`, "");
  if (measure && call.env.NODE_V8_COVERAGE && fs.existsSync(`${folder}/v8`)) {
    fs.cpSync(`${folder}/v8`, call.env.NODE_V8_COVERAGE, { recursive: true });
  }
  return status ?? 128;
}

/** Returns the status for the script to see. TDR reads a runner's failures in its report, so the script goes on. */
function launch(call) {
  const folder = `${plan.results}/launch-${String(process.hrtime.bigint()).padStart(24, "0")}-${process.pid}`;
  fs.mkdirSync(folder);
  fs.writeFileSync(`${folder}/call.json`, JSON.stringify(call));
  let status = plan.dry ? null : start(call, folder, plan.cover.length > 0);
  if (status && plan.cover.length && !plan.files && fs.existsSync(`${folder}/thresholds`)) {
    status = start(call, folder, false); // the project's thresholds are for its own measure, not for TDR's
  }
  fs.writeFileSync(`${folder}/status.json`, JSON.stringify({ status }));
  if (fs.existsSync(`${folder}/killed`)) {
    console.error("A process of the test runner was ended by SIGKILL."); // the sandbox runs such a command again
    return 1;
  }
  const scriptAsks = (call.env.npm_lifecycle_script ?? "").includes("||");
  return scriptAsks ? (status ?? 0) : 0;
}

module.exports = { plan, launch, thisProcess };

if (require.main === module) {
  const { HOME, TMPDIR } = process.env;
  for (const call of plan.calls) launch({ ...call, env: { ...call.env, HOME, TMPDIR, NODE_V8_COVERAGE: undefined } });
}
