// Lists Stryker's mutants of the files given on standard input. Run from a tree that links the instrumenter.
import { Instrumenter } from "@stryker-mutator/instrumenter";
import { readFileSync } from "node:fs";

const silent = new Proxy({}, { get: () => () => false });
const options = { plugins: null, excludedMutations: [], ignorers: [] };
const found = [];
for (const file of JSON.parse(readFileSync(0, "utf8"))) {
  const { mutants } = await new Instrumenter(silent).instrument([{ ...file, mutate: true }], options);
  found.push(mutants);
}
console.log(JSON.stringify(found));
