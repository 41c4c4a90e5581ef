// Run by tests/e2e/viewer/browser.rs, in a folder of traces. One process shares one browser.

import { test } from "node:test";
import { close } from "./harness.js";
import "./findings.js";
import "./calls.js";
import "./data.js";
import "./states.js";

test("the browser closes", close);
