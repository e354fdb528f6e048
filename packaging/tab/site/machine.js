// The emulated machine, for the page and for Node alike. guest/serve is the other end of its second serial port.
import { V86 } from "./vendor/v86.js";

export const POLICY_PATH = "/run/policy.json";
export const MOST_POLICY_BYTES = 64 * 1024;
const MOST_COMMAND_BYTES = 16 * 1024;
const MOST_OUTPUT_BYTES = 64 * 1024;
const NEWLINE = 10;

/** @typedef {{command: string, status: number, output: string, isCut: boolean}} Outcome */

/** @param {Uint8Array} bytes */
function toBase64(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** @param {string} text */
function fromBase64(text) {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

/**
 * One word for the guest's shell, whatever the text holds.
 * @param {string} text
 */
export function quote(text) {
  return /^[\w/.:-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export class Machine {
  /** @type {((line: string) => void) | null} */
  #onLine = null;

  /** @param {V86} emulator */
  constructor(emulator) {
    this.emulator = emulator;
    let line = "";
    emulator.add_listener("serial1-output-byte", (byte) => {
      if (byte !== NEWLINE) {
        line += String.fromCharCode(byte);
        return;
      }
      const [waiting, whole] = [this.#onLine, line];
      [this.#onLine, line] = [null, ""];
      waiting?.(whole);
    });
  }

  /**
   * A machine that is switched off. It has no network card.
   * @param {ArrayBuffer} wasm
   * @param {import("./vendor/v86.js").V86Options} [firmware] what a first boot needs, and a saved state does not
   * @returns {Promise<Machine>}
   */
  static async create(wasm, firmware) {
    const module = await WebAssembly.compile(wasm);
    return new Promise((resolve, reject) => {
      const emulator = new V86({
        wasm_fn: (imports) =>
          WebAssembly.instantiate(module, imports).then(
            (instance) => instance.exports,
            (error) => new Promise(() => reject(error)),
          ),
        memory_size: 256 * 1024 * 1024,
        vga_memory_size: 256 * 1024,
        // @ts-expect-error v86 adds a card only for the types that it knows
        net_device: { type: "none" },
        uart1: true,
        disable_keyboard: true,
        disable_mouse: true,
        disable_speaker: true,
        ...firmware,
      });
      emulator.add_listener("emulator-loaded", () => resolve(new Machine(emulator)));
    });
  }

  /** @param {ArrayBuffer} state */
  async resume(state) {
    await this.emulator.restore_state(state);
    await this.emulator.run();
    this.#send(`start ${Math.floor(Date.now() / 1000)}`);
  }

  /** @param {string} line */
  #send(line) {
    this.emulator.serial_send_bytes(1, new TextEncoder().encode(line + "\n"));
  }

  /** @returns {Promise<string>} */
  nextLine() {
    if (this.#onLine) throw new Error("The guest is still running a command.");
    return new Promise((resolve) => (this.#onLine = resolve));
  }

  /**
   * Runs a shell command as the visitor, beside the terminal's shell. One runs at a time.
   * @param {string} command
   * @returns {Promise<Outcome>}
   */
  async run(command) {
    const bytes = new TextEncoder().encode(command);
    if (bytes.length > MOST_COMMAND_BYTES) throw new Error(`A command may have ${MOST_COMMAND_BYTES / 1024} KiB.`);
    if (bytes.includes(0)) throw new Error("A command cannot hold a NUL character.");
    const answer = this.nextLine();
    this.#send(`run ${toBase64(bytes)}`);
    const [word, status, encoded] = (await answer).split(" ");
    if (word !== "done") throw new Error("The guest lost the command.");
    const output = fromBase64(encoded);
    return {
      command,
      status: Number(status),
      output: new TextDecoder("utf-8", { ignoreBOM: true }).decode(output.subarray(0, MOST_OUTPUT_BYTES)),
      isCut: output.length > MOST_OUTPUT_BYTES,
    };
  }

  /** Kills the running command, whose `run` then returns. */
  stop() {
    this.#send("stop");
  }

  /**
   * Makes these bytes the file at POLICY_PATH, before any later command runs.
   * @param {Uint8Array} bytes
   */
  setPolicy(bytes) {
    if (bytes.length > MOST_POLICY_BYTES)
      throw new Error(`The policy has ${bytes.length} bytes, and the limit here is ${MOST_POLICY_BYTES}.`);
    this.#send(`policy ${toBase64(bytes)}`);
  }

  /**
   * @param {number} rows
   * @param {number} columns
   */
  resizeShell(rows, columns) {
    this.#send(`size ${rows} ${columns}`);
  }
}
