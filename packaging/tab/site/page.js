// Starts the guest, and runs one button's job at a time.
import { download } from "./download.js";
import { Machine, POLICY_PATH, quote } from "./machine.js";
import { policyBytes, watchPolicyBox } from "./policy-box.js";
import { openShell } from "./shell.js";
import { EXAMPLES, judge, underPolicy } from "./trials.js";
import { card, comparison, find, policyCard, transcript } from "./view.js";

/**
 * @typedef {object} Job
 * @property {Machine} machine
 * @property {(command: string) => Promise<import("./machine.js").Outcome>} run throws once the visitor has stopped it
 * @property {(shown: HTMLElement) => void} show
 */

const MIB = 1024 * 1024;
const STOP_AGAIN_MS = 500;
const status = find("status", HTMLElement);
const stopButton = find("stop", HTMLButtonElement);
const commandBox = find("command", HTMLInputElement);
const buttons = [...document.querySelectorAll("button")].filter((button) => button.dataset.job);
let isBusy = true;

/** @param {unknown} error or null, to clear it */
function report(error) {
  const banner = find("error", HTMLElement);
  banner.hidden = error === null;
  banner.textContent = error instanceof Error ? error.message : String(error ?? "");
}

/**
 * A button that is `disabled` would lose the keyboard's focus.
 * @param {boolean} busy
 */
function setBusy(busy) {
  isBusy = busy;
  for (const button of buttons) button.setAttribute("aria-disabled", String(busy));
}

/**
 * @param {Job} job
 * @param {string} name
 */
async function tryExample({ run, show }, name) {
  const { file, summary, trials } = EXAMPLES[name];
  show(policyCard(name, summary, await run(`cat ${file}`), await run(`sharness-ai policy hash ${file}`)));
  for (const trial of trials) {
    const confined = await run(underPolicy(file, trial));
    const control = await run(trial.command);
    show(comparison(trial.title, confined, control, judge(trial, confined, control)));
  }
}

/**
 * @param {Job} job
 * @param {string} name
 */
async function runTool({ run, show }, name) {
  show(card(name, transcript("", await run(`sharness-ai ${name}`))));
}

/** @param {Job} job */
async function checkOwn({ machine, run, show }) {
  machine.setPolicy(policyBytes());
  show(card("Your policy", transcript("", await run(`sharness-ai policy check ${POLICY_PATH}`))));
}

/** @param {Job} job */
async function runOwn({ machine, run, show }) {
  if (!commandBox.value.trim()) throw new Error("Type a command to run.");
  const command = `sh -c ${quote(commandBox.value)}`;
  const options = find("best-effort", HTMLInputElement).checked ? "--best-effort" : "";
  machine.setPolicy(policyBytes());
  show(comparison("Your command", await run(underPolicy(POLICY_PATH, { command, options })), await run(command)));
}

/** @type {Record<string, [place: string, work: (job: Job, name: string) => Promise<void>]>} */
const JOBS = {
  probe: ["results", runTool],
  hello: ["results", runTool],
  P0: ["results", tryExample],
  P1: ["results", tryExample],
  P2: ["results", tryExample],
  check: ["own-results", checkOwn],
  own: ["own-results", runOwn],
};

/**
 * @param {Machine} machine
 * @param {HTMLButtonElement} button
 */
async function press(machine, button) {
  if (isBusy) return;
  const name = String(button.dataset.job);
  const [place, work] = JOBS[name];
  const results = find(place, HTMLElement);
  /** @type {ReturnType<typeof setInterval> | undefined} */
  let stopping;
  stopButton.onclick = () => {
    status.textContent = "Stopping…";
    machine.stop();
    // The guest may not have started the command yet.
    stopping ??= setInterval(() => machine.stop(), STOP_AGAIN_MS);
  };
  /** @param {string} command */
  const run = async (command) => {
    const outcome = await machine.run(command);
    if (!stopping) return outcome;
    results.append(card("Stopped", transcript("", outcome)));
    throw new Error("stopped");
  };

  setBusy(true);
  report(null);
  results.replaceChildren();
  stopButton.hidden = false;
  status.textContent = `Running: ${button.textContent}…`;
  try {
    await work({ machine, run, show: (shown) => results.append(shown) }, name);
    status.textContent = `Done: ${button.textContent}.`;
  } catch (error) {
    status.textContent = stopping ? "Stopped." : "Ready.";
    if (!stopping) report(error);
  }
  clearInterval(stopping);
  if (document.activeElement === stopButton) button.focus({ preventScroll: true });
  stopButton.hidden = true;
  setBusy(false);
}

export async function start() {
  const progress = find("progress", HTMLProgressElement);
  watchPolicyBox(report);
  const [wasm, state] = await download(["vendor/v86.wasm", "state.bin"], (loaded, total) => {
    progress.value = loaded / total;
    const text = `Loading: ${Math.round(loaded / MIB)} of ${Math.round(total / MIB)} MiB`;
    if (status.textContent !== text) status.textContent = text;
  });
  status.textContent = "Starting the guest…";
  progress.removeAttribute("value");
  const machine = await Machine.create(wasm);
  await machine.resume(state).catch((error) => {
    throw new Error(`Cannot start from state.bin: ${error?.message ?? error}`);
  });
  openShell(machine, find("terminal", HTMLElement));
  const kernel = await machine.run("uname -srm");

  window.addEventListener("error", (event) => report(`${event.message}. Reload the page to start afresh.`));
  for (const button of buttons) button.addEventListener("click", () => press(machine, button));
  commandBox.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && !event.isComposing) buttons.find((button) => button.dataset.job === "own")?.click();
  });
  setBusy(false);
  status.textContent = `Ready: ${kernel.output.trim()}`;
}
