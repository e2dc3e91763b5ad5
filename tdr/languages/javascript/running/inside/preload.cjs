// Preloaded into a runner's processes, to watch it.
"use strict";
const { TDR_LAUNCH: folder, TDR_RUNNER: runner } = process.env;
if (folder) require(`./runners/${runner}.cjs`).watch(folder);
