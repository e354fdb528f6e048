// Opens one page in headless Chromium, follows the steps in the JSON on standard input, and prints what it saw.
const { chromium } = require("playwright-core");

async function main({ page: file, steps, screenshot }) {
  const browser = await chromium.launch({ executablePath: "/usr/bin/chromium" });
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
  page.setDefaultTimeout(60000);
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
    paste: (text) =>
      page.evaluate((pasted) => {
        const [source, result] = ["source", "result"].map((id) => document.getElementById(id));
        const answer = new Promise((done) => new MutationObserver(() => done(result.innerText)).observe(result, { childList: true }));
        source.value = pasted;
        source.dispatchEvent(new Event("input"));
        return answer;
      }, text),
  };
  for (const [action, ...operands] of steps) seen.results.push((await actions[action](...operands)) ?? null);
  await page.screenshot({ path: screenshot, fullPage: true });
  await browser.close();
  console.log(JSON.stringify(seen));
}

main(JSON.parse(require("fs").readFileSync(0, "utf8")));
