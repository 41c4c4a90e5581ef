// Starts `cltap view` and a page for each test. Checks wait for what they expect, never for a time.

import assert from "node:assert/strict";
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { chromium } from "playwright-core";

/** Far above what a loaded machine needs: it only turns a hang into a failure. */
const PATIENCE_MS = 60_000;

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execSync("command -v chromium").toString().trim(),
  args: ["--disable-gpu", "--disable-quic"],
});

export function close() {
  return browser.close();
}

/** Starts cltap for the length of a test, and gives it with its first line of output. */
export async function cltap(context, args, env = {}) {
  const options = { stdio: ["ignore", "pipe", "ignore"], env: { ...process.env, ...env } };
  const child = spawn(process.env.CLTAP, args, options);
  context.after(() => child.kill());
  const [line] = await once(createInterface(child.stdout), "line");
  return { child, line };
}

/** A page that fails its test on a script error, or on a request to anywhere but `address`. */
export async function visit(context, address, colorScheme = "light") {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 }, colorScheme });
  const faults = [];
  page.setDefaultTimeout(PATIENCE_MS);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("request", (request) => request.url().startsWith(address) || faults.push(request.url()));
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(address);
  return page;
}

export function testOn(trace, name, body, colorScheme) {
  test(`${trace}: ${name}`, async (context) => {
    const { line, child } = await cltap(context, ["view", `${trace}.cltap`, "--no-open"]);
    await body(await visit(context, line, colorScheme), child);
  });
}

export function sees(page, selector, text) {
  return page.locator(selector).filter({ hasText: text }).first().waitFor();
}

export function press(page, name) {
  return page.getByRole("button", { name }).first().click();
}

/** Waits until the details and the list both show a call. */
export async function selects(page, text) {
  await sees(page, ".details h3", text);
  const [, seq] = /#(\d+)/.exec(await page.locator(".details h3").textContent());
  await sees(page, ".list .row[aria-current=true] .seq", new RegExp(`^${seq}$`));
  return Number(seq);
}

/** Waits until the canvas has a pixel of the theme's colour with this name. */
export function paints(page, selector, name) {
  const hasColour = ([selector, name]) => {
    const canvas = document.querySelector(selector);
    const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
    const wanted = [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext("2d").getImageData(0, 30, canvas.width, canvas.height);
    return data.some((_, at) => at % 4 === 0 && wanted.every((level, c) => data[at + c] === level));
  };
  return page.waitForFunction(hasColour, [selector, name], { polling: 100 });
}
