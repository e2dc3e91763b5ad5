// Vitest looks for its coverage provider beside its own real files. If it is not there, this finds the one that TDR
// linked into the tree.
import { register } from "node:module";
import { pathToFileURL } from "node:url";
import { plan } from "./launch.cjs";

export async function resolve(name, context, next) {
  if (name !== "@vitest/coverage-v8") return next(name, context);
  try {
    return await next(name, context);
  } catch {
    return next(name, { ...context, parentURL: pathToFileURL(`${plan.root}/`).href });
  }
}

if (!import.meta.url.endsWith("?hooks")) register(`${import.meta.url}?hooks`);
