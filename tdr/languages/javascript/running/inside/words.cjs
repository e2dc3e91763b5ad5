// Editing a runner's arguments.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { plan } = require("./plan.cjs");

/** The words, less the options that match and their values. */
exports.without = (words, option, takesValue = /^$/) => {
  const isValue = (n) => n > 0 && option.test(words[n - 1]) && takesValue.test(words[n - 1]);
  return words.filter((word, n) => !option.test(word) && !isValue(n));
};

/** What follows `--` is not for the runner, so options go before it. */
exports.withOptions = (words, options) => {
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  return [...words.slice(0, end), ...options, ...words.slice(end)];
};

/** For a runner that takes paths: its arguments with only the chosen files, or null if none of them is its own. */
exports.withChosenFiles = (call) => {
  if (!plan.files) return call.args;
  const full = (word) => path.resolve(call.cwd, word);
  const isValue = (n) => /^(-r|--(config|require|import|loader|before|after|rcfile))$/.test(call.args[n - 1]);
  const listed = call.args.filter((word, n) => /\.[cm]?[jt]sx?$/.test(word) && !isValue(n) && fs.existsSync(full(word)));
  const isOwn = (file) => (listed.length ? listed.map(full).includes(file) : file.startsWith(`${call.cwd}/`));
  const chosen = plan.files.filter(isOwn).map((file) => path.relative(call.cwd, file));
  const others = call.args.filter((word) => !listed.includes(word));
  const start = others[0] === "run" ? 1 : 0;
  if (!chosen.length) return null;
  return [...others.slice(0, start), ...chosen, ...others.slice(start)];
};

/** A pattern for exactly this text. */
exports.exactly = (text) => `^${text.replace(/[^\w ]/gu, ".{1,2}")}$`;

/** The option of Node that calls a runner's `watch` in its process. */
exports.PRELOAD = `--require=${__dirname}/preload.cjs`;
