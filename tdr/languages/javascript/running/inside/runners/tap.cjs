// node-tap. Its TAP names each file and nests the tests, so that is what TDR reads.
"use strict";
const fs = require("node:fs");
const { withChosenFiles, withOptions, without } = require("../words.cjs");

exports.isStartedBy = (file, args) =>
  /\/node_modules\/tap\/(bin\/run\.js|dist\/esm\/run\.mjs)$/.test(file) &&
  !/^(report|build|plugin|list|config|repl|replay|version|versions|help)$/.test(args[0]);

exports.command = (call, folder) => {
  const args = withChosenFiles(call);
  if (!args) return null;
  const words = without(args, /^(-R.*|-[bw]|--(reporter|bail|watch|snapshot)(=.*)?)$/, /^(-R|--reporter)$/);
  const stdout = fs.openSync(`${folder}/tap`, "w");
  return { args: withOptions(words, ["--reporter=tap", "--no-bail"]), preloads: ["canary"], stdout };
};

exports.finish = (folder) => fs.writeFileSync(1, fs.readFileSync(`${folder}/tap`).subarray(-8000));
