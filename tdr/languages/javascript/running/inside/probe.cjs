// Records which lines ran, for the probes that TDR puts into source files when it measures coverage.
"use strict";
const { openSync, writeSync } = require("node:fs");

const record = openSync(`${__dirname}/lines-${process.pid}-${process.hrtime.bigint()}`, "a");
const { env } = process;
const seen = new Set();

/** `place` is the number of a source file and a line of it, as in "0 12". */
function ran(place) {
  const row = `${place} ${globalThis.__vitest_worker__?.filepath ?? env.TDR_TEST_FILE ?? ""}\n`;
  if (!seen.has(row)) writeSync(record, row);
  seen.add(row);
}

module.exports = process.tdrRan = env.TDR_BETWEEN_RUNNERS ? () => {} : ran;
