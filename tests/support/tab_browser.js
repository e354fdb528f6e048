// Drives headless Chromium for test_tab.py: each line is a JSON list of an action and its operands, and is answered.
const { createInterface } = require("node:readline");
const { chromium } = require("playwright-core");

/** @param {string[]} flags for Chromium */
async function main(flags) {
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium", args: flags });
  const context = await browser.newContext({ permissions: ["clipboard-read", "clipboard-write"] });
  const page = await context.newPage();
  page.setDefaultTimeout(240000);
  /** @type {{errors: string[], requests: string[]}} */
  const seen = { errors: [], requests: [] };
  page.on("pageerror", (error) => seen.errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && seen.errors.push(message.text()));
  page.on("websocket", (socket) => seen.requests.push(socket.url()));
  context.on("request", (request) => seen.requests.push(request.url()));

  /** @type {Record<string, (...operands: any[]) => unknown>} */
  const actions = {
    open: async (url) => void (await page.goto(url)),
    before: async (script) => void (await page.addInitScript(script)),
    evaluate: (script) => page.evaluate(script),
    wait: (selector, hasText) => page.locator(selector, { hasText }).first().waitFor(),
    texts: (selector) => page.locator(selector).allTextContents(),
    click: (selector) => page.locator(selector).click({ force: true }),
    fill: (selector, text) => page.locator(selector).fill(text),
    paste: async (selector, text) => {
      await page.evaluate((copied) => navigator.clipboard.writeText(copied), text);
      await page.locator(selector).press("Control+a");
      await page.keyboard.press("Control+v");
    },
    choose: (selector, path) => page.locator(selector).setInputFiles(path),
    type: (text) => page.keyboard.type(text),
    key: (key) => page.keyboard.press(key),
    resize: (width, height) => page.setViewportSize({ width, height }),
    screenshot: async (path) => void (await page.screenshot({ path, fullPage: true })),
    seen: () => seen,
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const [action, ...operands] = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: (await actions[action](...operands)) ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error) }));
    }
  }
  await browser.close();
}

main(process.argv.slice(2));
