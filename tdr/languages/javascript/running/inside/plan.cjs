// What TDR asks of this run of the test script. `ScriptPlan` in launches.py says what each field means.
"use strict";
const fs = require("node:fs");

const plan = JSON.parse(fs.readFileSync(`${__dirname}/plan.json`, "utf8"));

exports.plan = plan;
exports.isChosen = (file) => plan.files?.includes(file) ?? true;
exports.isNamed = (name) => !plan.names.length || plan.names.includes(name);
