// Opens one page in headless Chromium, follows the steps in the JSON on standard input, and prints what it saw.
const { chromium } = require("playwright-core");

async function main({ page: file, steps, screenshot }) {
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
  const seen = { errors: [], requests: [], results: [] };
  page.on("pageerror", (error) => seen.errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && seen.errors.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || seen.requests.push(request.url()));
  await page.goto("file://" + file);
  const actions = {
    text: (selector) => page.locator(selector + ":not(:empty)").first().innerText(),
    texts: (selector) => page.locator(selector).allInnerTexts(),
    title: () => page.title(),
    click: (selector) => page.locator(selector).first().click(),
    fill: (selector, text) => page.locator(selector).fill(text),
    paste: async (text) => {
      await page.evaluate(() => document.getElementById("result").replaceChildren());
      await page.locator("#source").fill(text);
      return actions.text("#result");
    },
  };
  for (const [action, ...operands] of steps) seen.results.push((await actions[action](...operands)) ?? null);
  await page.screenshot({ path: screenshot, fullPage: true });
  await browser.close();
  console.log(JSON.stringify(seen));
}

main(JSON.parse(require("fs").readFileSync(0, "utf8")));
