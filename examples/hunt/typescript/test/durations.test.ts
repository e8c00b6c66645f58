import assert from "node:assert/strict";
import { test } from "node:test";

import { busyMinutes, formatMinutes, overlaps } from "../src/durations.ts";

test("formats hours and minutes", () => {
  assert.equal(formatMinutes(90), "1:30");
});

test("finds an overlap", () => {
  assert.equal(overlaps({ start: 0, end: 60 }, { start: 20, end: 40 }), true);
  assert.equal(overlaps({ start: 50, end: 60 }, { start: 20, end: 40 }), false);
});

test("an empty day is free", () => {
  assert.equal(busyMinutes([]), 0);
});
