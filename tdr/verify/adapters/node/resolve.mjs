// Vitest looks for its coverage provider beside its own real files. This finds the one that TDR linked into the tree.
import { register } from "node:module";

let tree;
export const initialize = (url) => (tree = url);
export const resolve = (name, context, next) =>
  next(name, name === "@vitest/coverage-v8" ? { ...context, parentURL: tree } : context);

if (!import.meta.url.endsWith("?hooks")) register(`${import.meta.url}?hooks`, { data: process.env.TDR_TREE });
