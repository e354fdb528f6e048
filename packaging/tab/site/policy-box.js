// The visitor's policy, as bytes. A textarea makes each line end LF, so what was pasted or opened is kept beside it.
import { MOST_POLICY_BYTES } from "./machine.js";
import { find } from "./view.js";

const box = find("policy", HTMLTextAreaElement);
const chooser = find("policy-file", HTMLInputElement);
const size = find("policy-size", HTMLElement);
const encoder = new TextEncoder();

/** @type {{bytes: Uint8Array, shown: string, lineEnd: string}} */
let original = { bytes: new Uint8Array(), shown: "", lineEnd: "\n" };

/**
 * @param {string} text
 * @param {Uint8Array} bytes
 */
function keep(text, bytes) {
  original = { bytes, shown: text.replace(/\r\n?/g, "\n"), lineEnd: text.includes("\r\n") ? "\r\n" : "\n" };
}

/** The very bytes that were pasted or opened. After an edit it is the box's text, with the line ends that those had. */
export function policyBytes() {
  return box.value === original.shown ? original.bytes : encoder.encode(box.value.replaceAll("\n", original.lineEnd));
}

function showSize() {
  if (!box.value) keep("", new Uint8Array());
  const { length } = policyBytes();
  const isOver = length > MOST_POLICY_BYTES;
  size.textContent = `${length} bytes${original.lineEnd === "\n" ? "" : ", CRLF"}${isOver ? ": over the limit" : ""}`;
  size.classList.toggle("bad", isOver);
}

/** @param {ClipboardEvent} event */
function notePaste(event) {
  const around = [box.value.slice(0, box.selectionStart), box.value.slice(box.selectionEnd)];
  const text = around
    .map((part) => part.replaceAll("\n", original.lineEnd))
    .join(event.clipboardData?.getData("text") ?? "");
  keep(text, encoder.encode(text));
}

async function openFile() {
  const file = chooser.files?.[0];
  if (!file) return;
  chooser.value = "";
  if (file.size > MOST_POLICY_BYTES)
    throw new Error(`${file.name} has ${file.size} bytes, and the limit here is ${MOST_POLICY_BYTES}.`);
  const bytes = new Uint8Array(await file.arrayBuffer());
  keep(new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes), bytes);
  box.value = original.shown;
  showSize();
}

/** @param {(error: unknown) => void} report is given null once a file has been opened */
export function watchPolicyBox(report) {
  box.addEventListener("paste", notePaste);
  box.addEventListener("input", showSize);
  chooser.addEventListener("change", () => openFile().then(() => report(null), report));
  showSize();
}
