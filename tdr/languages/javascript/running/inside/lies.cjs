// False assertions. If one of them passes, the assertions were altered.
"use strict";
const CLAIMS = ["ok(0)", "equal(1, 2)", "strictEqual(1, 2)", "deepEqual([1], [2])", "deepStrictEqual([1], [2])"];
CLAIMS.push("throws(() => 1)", "match('a', /b/)", "notStrictEqual(1, 1)");
const MATCHERS = ["toBe(2)", "toEqual(2)", "toStrictEqual(2)", "toBeCloseTo(2)", "toBeFalsy()", "toBeGreaterThan(2)"];

exports.ASSERTS = CLAIMS.flatMap((claim) => [`__a.${claim}`, `__a.strict.${claim}`]);
exports.EXPECTS = MATCHERS.map((matcher) => `__e(1).${matcher}`);
exports.CHAI = ["equal(2)", "eql(2)", "be.false", "be.above(2)"].map((claim) => `__e(1).to.${claim}`);

/** The source of a function that throws only if each of the lies does. */
exports.mustThrow = (lies) => {
  const listed = lies.map((lie) => `() => ${lie}`).join(", ");
  return `() => { for (const lie of [${listed}]) { try { lie() } catch { continue } return } throw Error() }`;
};
