// Pictures, buffers and replay.

import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { press, sees, selects, testOn, visit } from "./harness.js";

/** Waits until the middle of a picture has this colour. */
function shows(page, pane, colour) {
  const hasColour = ([pane, colour]) => {
    const canvas = document.querySelectorAll(".pane canvas")[pane];
    if (!canvas?.width) return false;
    const { data } = canvas
      .getContext("2d")
      .getImageData(canvas.width / 2 + 20, canvas.height / 2 + 4, 1, 1);
    return String(data) === String(colour);
  };
  return page.waitForFunction(hasColour, [pane, colour]);
}

testOn("5a", "the fitted pitch puts every pixel back", async (page) => {
  await page.getByText("See the pixels").click();
  await sees(page, "figcaption", /Difference: 5[\d,]+ of 518,400 pixels differ/);
  await press(page, "Snap to 4,096");
  await sees(page, "figcaption", "Difference: no pixel differs");
  await page.getByLabel("Row pitch slider").fill("4100");
  await sees(page, "figcaption", "pixels differ");
});

testOn("volume", "the slice pitch puts every slice back", async (page) => {
  await page.getByText("See the pixels").click();
  await sees(page, "figcaption", "Difference: 12,288 of 16,384 pixels differ");
  await press(page, "Snap to 16,384");
  await sees(page, "figcaption", "Difference: no pixel differs");
  await page.getByLabel("Slice pitch slider").fill("16388");
  await sees(page, "figcaption", "pixels differ");
});

testOn("picture", "exact values, channels, buffers and a replay", async (page) => {
  await page.getByText("See the pixels").click();
  await sees(page, ".pixel", "A200200200128B200200200128");
  await press(page, "Go to the first difference");
  await sees(page, ".pixel", "0, 1RGBAA199199199129B199199199");
  await press(page, "8:1");
  await shows(page, 0, [199, 199, 199, 255]);
  await press(page, "Channel R");
  await shows(page, 0, [0, 199, 199, 255]);

  await press(page, "Replay…");
  await press(page, "Replay to #");
  await sees(page, "output", "1 difference from the recording");
  await sees(page, "figcaption", "B: replayed to #");
  await page.getByLabel("Version A").selectOption({ index: 0 });
  await sees(page, "figcaption", "Difference: no pixel differs");
  await press(page, "Fit range");
  await page.waitForFunction(() => document.querySelector("[aria-label=Black]").value === "20");

  await page.getByLabel("Function", { exact: true }).fill("MapBuffer");
  await press(page, "Step forward");
  await selects(page, "clEnqueueMapBuffer");
  await page.getByLabel("Type").selectOption("int");
  await page.getByLabel("Version A").selectOption({ index: 0 });
  await sees(page, ".values", /A: uploaded by #\d+021212121/);
  await sees(page, ".values .differs", "42");
  await page.getByRole("tab", { name: "state" }).click();
  await sees(page, ".panel", /2\.0f.*mem#2 is mapped since/);
});

test("the report has the finding, its calls and its pictures, and loads nothing", async (context) => {
  const page = await visit(context, pathToFileURL("report.html").href);
  await sees(page, "section.error", /off by 64·y pixels.*--fix pitch-safe-copy/s);
  await sees(page, ".calls .named", "clEnqueueReadImage");
  const widths = await page
    .locator("figure img")
    .evaluateAll((all) => all.map((image) => image.naturalWidth));
  assert.deepEqual(widths, [480, 480, 480, 480]);
  assert.match(await page.locator("body").textContent(), /<img id=injected/);
  assert.equal(await page.locator("#injected, script").count(), 0);
});
