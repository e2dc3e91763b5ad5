// A reporter for `node --test`: one JSON line for each finished test, and a last line that shows nothing was cut off.
import path from "node:path";

export default async function* report(events) {
  const names = [];
  let file = "";
  for await (const { type, data } of events) {
    if (type === "test:start") {
      names.splice(data.nesting, Infinity, data.name);
      if (!data.nesting) file = data.file ?? data.name;
    } else if (type === "test:pass" || type === "test:fail") {
      const error = data.details?.error;
      if (data.details?.type === "suite" && (!error || error.failureType === "subtestsFailed")) continue;
      const cause = error?.cause ?? error;
      yield JSON.stringify({
        file: file.replace(/^file:\/\//, ""),
        name: path.resolve(data.name) === file ? "" : [...names.slice(0, data.nesting), data.name].join(" > "),
        line: data.line ?? 0,
        status: error ? "failed" : "passed",
        excused: Boolean(data.skip ?? data.todo) || data.skip === "" || data.todo === "",
        message: error ? `${cause?.name ?? "Error"}: ${cause?.message ?? cause}`.slice(0, 2000) : "",
      }) + "\n";
    }
  }
  yield '{"end": true}\n';
}
