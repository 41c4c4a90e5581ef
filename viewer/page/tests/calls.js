// Moving through a trace.

import { press, sees, selects, testOn } from "./harness.js";

testOn("long", "jumps, steps, scrolls, plays and filters", async (page) => {
  await page.locator(".about").waitFor();
  await page.locator("header .badge").waitFor({ state: "detached" });
  await page.keyboard.press("g");
  await page.keyboard.type("250000\n");
  await page.keyboard.press("Escape");
  await selects(page, "#250000 ");
  for (const [key, seq] of [
    ["j", 250001],
    ["PageUp", 249981],
    ["Home", 1],
  ]) {
    await page.keyboard.press(key);
    await selects(page, `#${seq} `);
  }
  const scrollsPast = (seq) => {
    document.querySelector(".list").scrollBy(0, 1500);
    return Number(document.querySelector(".list .seq")?.textContent) > seq;
  };
  await page.waitForFunction(scrollsPast, 700);
  await press(page, "Play");
  await page.waitForURL(/call=([4-9]|\d\d+)&/);
  await press(page, "Pause");
  await page.getByLabel("Scrub").fill("300000");
  await selects(page, "#300000 ");

  await page.getByLabel("Function", { exact: true }).fill("waitfor");
  await page.waitForFunction(() => document.querySelectorAll(".list .row").length === 1);
  await press(page, "Step back");
  await selects(page, "clWaitForEvents CL_SUCCESS");
  await page.getByLabel("Search").fill("no such text");
  await sees(page, ".list", "No call passes the filters");
  await press(page, "Clear");
  await selects(page, "clWaitForEvents");
});

testOn("ffmpeg", "a real program's kernels, source, device times and pictures", async (page) => {
  await page.getByRole("tab", { name: "stats" }).click();
  await page.getByLabel("Device time by kernel").getByText("avgblur_vert").click();
  await page.locator(".list:not([aria-busy=true]) .row", { hasText: "NDRange" }).first().click();
  await selects(page, "clEnqueueNDRangeKernel");
  await page.keyboard.press("2");
  await sees(page, "[aria-label='Kernel arguments']", /avgblur_vert0mem#\d+.*23\s*set by/);
  await page.keyboard.press("5");
  await sees(page, ".listing", "__kernel void avgblur_vert");

  const timeline = page.getByRole("img", { name: /on device/ });
  const whole = await timeline.getAttribute("aria-label");
  await page.keyboard.press("z");
  await page.getByRole("img", { name: whole.split(";")[0] }).waitFor({ state: "detached" });
  await page.keyboard.press("Home");
  await selects(page, "clCreateKernel");
  await page.keyboard.press("4");
  await sees(page, "figcaption", "A: uploaded by");
});
