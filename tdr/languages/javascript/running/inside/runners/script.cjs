// A program of the project. It may use `node:test` or tape, be plain assertions, or only start a runner.
"use strict";
const fs = require("node:fs");
const { isChosen } = require("../plan.cjs");
const { PRELOAD } = require("../words.cjs");
const { optionsOf } = require("./node.cjs");

exports.command = (call, folder) => {
  if (!isChosen(call.file)) return null;
  const command = { options: [PRELOAD, ...optionsOf(call, folder)], args: call.args, env: { TDR_SCRIPT: call.file } };
  if (fs.readFileSync(call.file, "utf8").includes("node:test")) return command;
  return { ...command, preloads: ["attach"], env: { ...command.env, TDR_IN_SCRIPT: "1" } };
};

exports.watch = (folder) => require("./tape.cjs").watch(folder);
