// Boots the guest once and saves it: node save-state.js SITE BIOS VGA-BIOS KERNEL INITRD STATE
import { readFile, writeFile } from "node:fs/promises";
import { pathToFileURL } from "node:url";

const PATIENCE_MINUTES = 10;

/** @param {string} path */
async function image(path) {
  return { buffer: new Uint8Array(await readFile(path)).buffer };
}

const [site, bios, vgaBios, kernel, initrd, state] = process.argv.slice(2);
/** @type {typeof import("./site/machine.js")} */
const { Machine } = await import(pathToFileURL(`${site}/machine.js`).href);
const machine = await Machine.create((await image(`${site}/vendor/v86.wasm`)).buffer, {
  bios: await image(bios),
  vga_bios: await image(vgaBios),
  bzimage: await image(kernel),
  initrd: await image(initrd),
  // The emulator has no speculation to mitigate, and its clock jumps whenever a tab sleeps.
  cmdline: "console=ttyS0 quiet loglevel=1 mitigations=off tsc=reliable nowatchdog cryptomgr.notests",
});

let log = "";
/** @param {string} problem */
function giveUp(problem) {
  console.error(`${log}\n${problem}`);
  process.exit(1);
}
machine.emulator.add_listener("serial0-output-byte", (byte) => {
  log += String.fromCharCode(byte);
  if (log.endsWith("end Kernel panic")) giveUp("The guest's kernel panicked.");
});
setTimeout(giveUp, PATIENCE_MINUTES * 60_000, `The guest was not ready in ${PATIENCE_MINUTES} minutes.`).unref();

const ready = machine.nextLine();
await machine.emulator.run();
await ready;
// It needs both programs and every library.
const help = await machine.run("sharness-ai --help");
if (help.status !== 0) giveUp(`sharness-ai does not run in the guest: ${help.output}`);
await machine.emulator.stop();
await writeFile(state, new Uint8Array(await machine.emulator.save_state()));
await machine.emulator.destroy();
