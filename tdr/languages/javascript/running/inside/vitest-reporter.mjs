// A reporter for Vitest, which writes the rows of node-reporter.mjs. It also narrows the run and plants the canary.
// The canary is added as Vite reads a test file, so the script's other steps never see it.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { plan } from "./launch.cjs";
import { ASSERTS, EXPECTS, mustThrow } from "./lies.cjs";

const folder = process.env.TDR_LAUNCH;
const IMPORTS = 'import { test as __t, expect as __e } from "vitest"; import __a from "node:assert";';
const CANARY = `\n;${IMPORTS} __t.fails("${plan.canary}", ${mustThrow([...ASSERTS, ...EXPECTS])});\n`;
const PRAGMA = /\b(v8|c8|istanbul|node:coverage)(\s+)(ignore|disable)/g;
const STATUSES = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" };

const messageOf = (error) => (error ? `${error.name ?? "Error"}: ${error.message ?? error}`.slice(0, 2000) : "");

function* rowsOf(task, file, names, excused) {
  const status = STATUSES[task.result?.state] ?? STATUSES[task.mode] ?? "unknown";
  const row = { file, name: names.join(" > "), line: task.location?.line ?? 0, status };
  row.message = messageOf(task.result?.errors?.[0]);
  if (task.name === plan.canary) {
    yield { ...row, canary: true };
  } else if (!task.tasks) {
    yield status === "passed" && (excused || task.fails) ? { ...row, status: "skipped" } : row;
  } else {
    for (const child of task.tasks) yield* rowsOf(child, file, [...names, child.name], excused || task.fails);
    if (row.message) yield { ...row, status: "failed" };
  }
}

export default class Reporter {
  found = new Set();
  planted = new Set();

  onInit(vitest) {
    this.vitest = vitest;
    if (plan.related) vitest.config.related = [plan.related];
    if (vitest.config.coverage?.thresholds) fs.writeFileSync(`${folder}/thresholds`, "");
    for (const project of vitest.projects) {
      project.config.includeTaskLocation = true;
      this.narrow(project);
    }
    if (!plan.trial) this.plant();
  }

  narrow(project) {
    const find = project.globTestFiles.bind(project);
    project.globTestFiles = async (...filters) => {
      const result = await find(...filters);
      const files = (result.testFiles ?? result).filter((file) => plan.trial || (plan.files?.includes(file) ?? true));
      files.forEach((file) => this.found.add(file));
      return result.testFiles ? { ...result, testFiles: files } : files;
    };
  }

  plant() {
    const { readFile } = fs.promises;
    fs.promises.readFile = async (file, ...options) => {
      const text = await readFile(file, ...options);
      if (typeof text !== "string") return text;
      if (plan.cover.includes(file)) return text.replace(PRAGMA, "$1$2_$3");
      if (!this.found.has(file) || !/\.[cm]?[jt]sx?$/.test(file) || text.includes("import.meta.vitest")) return text;
      this.planted.add(file);
      return text + CANARY;
    };
    syncBuiltinESMExports();
  }

  // Vitest 3 and later call this one, and earlier ones the next.
  onTestRunEnd() {
    const { state } = this.vitest;
    const place = (file) => `${file.filepath} ${file.projectName ?? ""}`;
    const files = state.getFiles().sort((a, b) => place(a).localeCompare(place(b)));
    const rows = files.flatMap((file) => [...rowsOf(file, file.filepath, [], false)]);
    const unhandled = state.getUnhandledErrors().map(messageOf);
    if (unhandled.some((message) => /Worker exited unexpectedly/.test(message))) fs.writeFileSync(`${folder}/killed`, "");
    const expected = files.map((file) => file.filepath).filter((file) => this.planted.has(file));
    const lines = [...rows, { end: true, unhandled, expected }].map((row) => `${JSON.stringify(row)}\n`);
    fs.writeFileSync(`${folder}/report`, lines.join(""));
  }

  onFinished() {
    this.onTestRunEnd();
  }
}
