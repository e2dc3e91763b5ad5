// A reporter for Vitest, which writes the rows of node-reporter.mjs. It also narrows the run and plants the canary.
// The canary is added as Vite reads a test file, so the script's other steps never see it.
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { ASSERTS, EXPECTS, mustThrow } from "./lies.cjs";
import { isChosen, plan } from "./plan.cjs";
import { messageOf, writeReport } from "./watching.cjs";

const folder = process.env.TDR_LAUNCH;
const IMPORTS = 'import { test as __t, expect as __e } from "vitest"; import __a from "node:assert";';
const CANARY = `\n;${IMPORTS} __t.fails("${plan.canary}", ${mustThrow([...ASSERTS, ...EXPECTS])});\n`;
const NOTES = `import { beforeEach as __b } from "vitest"; __b((context) => globalThis.process?.tdrEnter?.(context.task));\n`;
const STATUSES = { pass: "passed", fail: "failed", skip: "skipped", todo: "skipped" };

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
    vitest.config.bail = 0;
    for (const project of vitest.projects ?? [vitest]) {
      project.config.includeTaskLocation = true;
      this.narrow(project);
    }
    this.plant();
  }

  narrow(project) {
    const find = project.globTestFiles.bind(project);
    project.globTestFiles = async (...filters) => {
      const result = await find(...filters);
      const files = (result.testFiles ?? result).filter(isChosen);
      files.forEach((file) => this.found.add(file));
      return result.testFiles ? { ...result, testFiles: files } : files;
    };
  }

  plant() {
    const { readFile } = fs.promises;
    fs.promises.readFile = async (file, ...options) => {
      const text = await readFile(file, ...options);
      if (typeof text !== "string") return text;
      if (!this.found.has(file) || !/\.[cm]?[jt]sx?$/.test(file) || text.includes("import.meta.vitest")) return text;
      this.planted.add(file);
      return text + CANARY + (plan.patience ? NOTES : "");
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
    writeReport(folder, rows, { unhandled, expected });
  }

  onFinished() {
    this.onTestRunEnd();
  }
}
