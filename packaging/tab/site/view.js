// Builds the page's elements. All that comes from the guest or the visitor goes in as text.

/** @typedef {import("./machine.js").Outcome} Outcome */

/** @type {Record<import("./trials.js").Verdict, string>} */
const TONES = { allowed: "good", refused: "good", "not enforced": "warn", FAILED: "bad" };

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 * @returns {T}
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`The page lacks #${id}.`);
  return found;
}

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/**
 * @param {string} label
 * @param {Outcome} outcome
 */
export function transcript(label, { command, output, status, isCut }) {
  return make(
    "div",
    "transcript",
    make("p", "note", label ? `${label}: exit status ${status}` : `Exit status ${status}`),
    make("pre", "command", `$ ${command}`),
    make("pre", "output", output),
    isCut ? make("p", "note", "The rest of the output is not shown.") : "",
  );
}

/**
 * @param {string} title
 * @param {...(Node | string)} children
 */
export function card(title, ...children) {
  return make("div", "card", make("h3", "", make("span", "title", title)), ...children);
}

/**
 * @param {string} title
 * @param {Outcome} confined
 * @param {Outcome} control
 * @param {import("./trials.js").Verdict} [verdict]
 */
export function comparison(title, confined, control, verdict) {
  const pair = make(
    "div",
    "pair",
    transcript("Under the policy", confined),
    transcript("Control, without it", control),
  );
  const whole = card(title, pair);
  if (verdict) whole.firstElementChild?.append(make("span", `verdict ${TONES[verdict]}`, verdict));
  if (verdict && control.status !== 0)
    whole.append(make("p", "note", "The control failed, so this shows nothing. Reloading the page resets the guest."));
  return whole;
}

/**
 * @param {string} name
 * @param {string} summary
 * @param {Outcome} text
 * @param {Outcome} hash
 */
export function policyCard(name, summary, text, hash) {
  return card(name, make("p", "", summary), transcript("The policy", text), transcript("Its hash", hash));
}
