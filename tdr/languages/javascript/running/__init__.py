"""Running the tests of JavaScript and TypeScript: the package's own script, with `node --test` or Vitest in it."""
