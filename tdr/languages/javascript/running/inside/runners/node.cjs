// `node --test`.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { plan } = require("../plan.cjs");
const { exactly, without } = require("../words.cjs");

const INSIDE = path.dirname(__dirname);
const HAS_GLOBS = Number.parseInt(process.versions.node) > 20;
const DISCOVERED = /(^|\/)(test\/.*|[^/]*[._-]test|test(-[^/]*)?)\.[cm]?[jt]s$/;

/** Node wants a destination for each reporter once there are two. */
function reporters(call, folder) {
  const given = [...call.options, ...(process.env.NODE_OPTIONS ?? "").split(/\s+/)];
  const count = (option) => given.filter((word) => word.split("=")[0] === option).length;
  return [
    ...(count("--test-reporter") ? [] : ["--test-reporter=tap"]),
    ...(count("--test-reporter-destination") ? [] : ["--test-reporter-destination=stdout"]),
    `--test-reporter=${INSIDE}/node-reporter.mjs`,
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

/** A subtest runs only inside its parent, so each part of a name is asked for. */
exports.optionsOf = (call, folder) => [
  `--require=${INSIDE}/canary.cjs`,
  ...without(call.options, /^--watch/, /^--watch-path$/),
  ...reporters(call, folder),
  ...plan.names.flatMap((name) => name.split(" > ")).map((part) => `--test-name-pattern=${exactly(part)}`),
];

exports.command = (call, folder) => {
  const chosen = plan.files?.filter((file) => finds(call, file)).map((file) => `./${path.relative(call.cwd, file)}`);
  if (chosen?.length === 0) return null;
  return { options: exports.optionsOf(call, folder), args: (chosen ?? call.args).map((word) => literal(call, word)) };
};
