// A reporter for `node --test`: one JSON line for each finished test, and a last line that shows nothing was cut off.
import { writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";

const pathOf = (name) => (name.startsWith("file:") ? fileURLToPath(name) : path.resolve(name));
const isSet = (mark) => mark !== undefined && mark !== false;

export default async function* report(events) {
  const rows = [];
  const open = []; // for each level of nesting: the name, and where its rows start
  let file = "";
  for await (const { type, data } of events) {
    if (type === "test:start") {
      open.splice(data.nesting, Infinity, { name: data.name, first: rows.length });
      if (!data.nesting) file = pathOf(data.file ?? data.name);
    } else if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      if (error?.signal === "SIGKILL") writeFileSync(`${process.env.TDR_LAUNCH}/killed`, "");
      const excused = [data.skip, data.todo, data.expectFailure].some(isSet) && error?.failureType !== "expectedFailure";
      const children = rows.slice(open[data.nesting]?.first ?? rows.length);
      for (const child of excused ? children : []) {
        if (child.status === "passed") child.status = "skipped";
      }
      const ownFailure = error && error.failureType !== "subtestsFailed";
      if (data.details?.type === "suite" && !ownFailure && (children.length || !excused)) continue;
      const cause = error?.cause ?? error;
      const names = [...open.slice(0, data.nesting).map(({ name }) => name), data.name];
      const outcome = error ? "failed" : "passed";
      rows.push({
        file,
        name: path.resolve(data.name) === file ? "" : names.join(" > "),
        line: data.line ?? 0,
        status: excused ? "skipped" : outcome,
        message: error ? `${cause?.name ?? "Error"}: ${cause?.message ?? cause}`.slice(0, 2000) : "",
      });
    }
  }
  yield [...rows, { end: true }].map((row) => `${JSON.stringify(row)}\n`).join("");
}
