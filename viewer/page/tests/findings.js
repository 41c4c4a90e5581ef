// From a finding to its calls, objects and commands.

import assert from "node:assert/strict";
import { paints, press, sees, selects, testOn } from "./harness.js";

testOn("1a", "a crash opens at its last call, and evidence is a click away", async (page) => {
  await selects(page, /clReleaseMemObject has not returned/);
  await sees(page, "header .badge", "SIGSEGV");
  await sees(page, ".finding .command", "--fix owner-thread-release");
  await page.getByText("About cross-thread-release").click();
  await page.locator(".finding details details[open] p").first().waitFor();
  await page.locator(".evidence tr", { hasText: "t1" }).locator("a").first().click();
  const seq = await selects(page, "clCreateFromDX9MediaSurfaceKHR");
  await sees(page, ".details", "dx9.h:");
  assert.match(page.url(), new RegExp(`#call=${seq}&`));
  await page.reload();
  await selects(page, `#${seq} `);
  await page.goBack();
  await selects(page, "clReleaseMemObject");
});

testOn("1b", "the first life and the refused wrap are shown together", async (page) => {
  await selects(page, "-1022");
  await page.keyboard.press("3");
  await sees(page, ".panel h3", "Lives at one address");
  await sees(page, "[aria-label='mem#1']", /wrapping .*surface 0x.*released by #/);
  await sees(page, "[aria-label=Refused]", "clCreateFromDX9MediaSurfaceKHR");
  await page.locator(".uses .row", { hasText: "FillImage" }).click();
  await page.keyboard.press("2");
  await sees(page, "[aria-label='Mapped and acquired']", "mem#1 is acquired since");
  await page.keyboard.press("4");
  await sees(page, ".panel .empty", "cltap run --capture");
});

testOn(
  "2a",
  "a stall and what waits behind it stand out",
  async (page) => {
    await selects(page, "clWaitForEvents has not returned");
    const drawn = (text) => page.getByRole("img", { name: text }).waitFor();
    await drawn(/AcquireGLObjects: stalled; .*: stuck behind a stall; ReleaseGLObjects: stuck/);
    await paints(page, ".lanes canvas", "error");
    await paints(page, ".lanes canvas", "stuck");
    await page.getByRole("tab", { name: "state" }).click();
    await sees(page, "[aria-label='Pending commands']", /\(3\).*AcquireGLObjects.*after/);
    await press(page, "Light or dark");
    await page.locator("html[data-theme=light]").waitFor();
    await paints(page, ".lanes canvas", "error");
  },
  "dark",
);
