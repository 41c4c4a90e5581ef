// Traces that are hostile, cut off or still growing.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { cltap, sees, selects, testOn, visit } from "./harness.js";

testOn("markup", "text from a trace stays text", async (page) => {
  const markup = "<img id=injected src=x>";
  await page.locator(".list .row", { hasText: "clCreateKernel" }).click();
  await sees(page, ".details", markup);
  await page.keyboard.press("5");
  await sees(page, ".listing", markup);
  await sees(page, ".log", markup);
  await page.locator(".listing .band.error").waitFor();
  assert.equal(await page.locator("#injected").count(), 0);
});

testOn("cut", "says what is missing, and that the server has gone", async (page, server) => {
  await sees(page, ".banner", "cut off");
  await page.goto(`${page.url().split("#")[0]}#call=99999&panel=objects&object=mem%2399`);
  await sees(page, ".details", "the trace has no call 99999");
  await sees(page, ".panel", "no call uses mem#99");
  await new Promise((resolve) => server.once("exit", resolve).kill());
  await page.keyboard.press("6");
  await sees(page, ".panel", "The server does not answer");
});

test("a live trace updates until its program ends", async (context) => {
  const run = ["run", "-o", "live.cltap", "--", process.env.SCENE, "live"];
  await cltap(context, run, { QUIRK: "zombie-memory" });
  const { line } = await cltap(context, ["view", "live.cltap", "--no-open"]);
  const page = await visit(context, line);
  await sees(page, "header .badge", "live");
  await selects(page, "clCreateBuffer");
  await sees(page, ".panel", "No findings so far");
  writeFileSync("go", "");
  await sees(page, ".finding", "use-after-release");
  await selects(page, "clReleaseMemObject");
  writeFileSync("end", "");
  await sees(page, ".about", "exited with status 0");
  await page.locator("header .badge").waitFor({ state: "detached" });
  await sees(page, ".list", "clReleaseContext");
});
