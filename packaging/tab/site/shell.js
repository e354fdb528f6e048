// The terminal, on the guest's first serial port.
import { FitAddon } from "./vendor/addon-fit.js";
import { Terminal } from "./vendor/xterm.js";
import { find } from "./view.js";

/**
 * @param {import("./machine.js").Machine} machine
 * @param {HTMLElement} place
 */
export function openShell(machine, place) {
  const terminal = new Terminal({ fontFamily: 'ui-monospace, "DejaVu Sans Mono", monospace', fontSize: 13 });
  const fitter = new FitAddon();
  terminal.loadAddon(fitter);
  terminal.open(place);
  // A choice, since in that mode xterm.js drops text that comes with no key, as from an on-screen keyboard.
  const forReader = find("screen-reader", HTMLInputElement);
  forReader.onchange = () => (terminal.options.screenReaderMode = forReader.checked);
  terminal.options.screenReaderMode = forReader.checked;
  // Tab completes names in the shell, so Shift+Tab is the keyboard's way out.
  terminal.attachCustomKeyEventHandler((event) => !(event.key === "Tab" && event.shiftKey));
  terminal.onData((text) => machine.emulator.serial_send_bytes(0, new TextEncoder().encode(text)));

  /** @type {number[]} */
  const unwritten = [];
  machine.emulator.add_listener("serial0-output-byte", (byte) => {
    if (unwritten.push(byte) === 1) queueMicrotask(() => terminal.write(Uint8Array.from(unwritten.splice(0))));
  });

  const tellSize = () => machine.resizeShell(terminal.rows, terminal.cols);
  fitter.fit();
  tellSize();
  terminal.onResize(tellSize);
  new ResizeObserver(() => fitter.fit()).observe(place);
}
