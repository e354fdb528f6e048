// Runs this folder's guest under Node.
import { readFile } from "node:fs/promises";
import { Machine, POLICY_PATH, quote } from "./machine.js";
import { EXAMPLES, judge, underPolicy } from "./trials.js";

const USAGE = `usage: node run.js                                 probe, hello, and the tries under P0, P1 and P2
       node run.js [--policy FILE] -- CMD [ARG]...   one command in the guest, where FILE is ${POLICY_PATH}`;
const [EXIT_FAILED, EXIT_USAGE] = [1, 2];

/** @param {string} name */
async function load(name) {
  return new Uint8Array(await readFile(new URL(name, import.meta.url))).buffer;
}

/**
 * @param {Machine} machine
 * @param {string} command
 */
async function runAloud(machine, command) {
  const outcome = await machine.run(command);
  console.log(`$ ${command}\n${outcome.output}[exit ${outcome.status}]`);
  return outcome;
}

/** @param {Machine} machine */
async function tour(machine) {
  let failures = 0;
  for (const command of ["sharness-ai probe", "sharness-ai hello"])
    if ((await runAloud(machine, command)).status !== 0) failures++;
  for (const [name, { file, trials }] of Object.entries(EXAMPLES))
    for (const trial of trials) {
      console.log();
      const confined = await runAloud(machine, underPolicy(file, trial));
      const verdict = judge(trial, confined, await runAloud(machine, trial.command));
      console.log(`${name}: ${trial.title}: ${verdict}`);
      if (verdict === "FAILED") failures++;
    }
  return failures ? EXIT_FAILED : 0;
}

/** @param {string[]} words */
async function main(words) {
  if (words[0] === "--help" || words[0] === "-h") {
    console.log(USAGE);
    return 0;
  }
  const hasPolicy = words[0] === "--policy";
  const [separator, ...command] = words.slice(hasPolicy ? 2 : 0);
  if (words.length && (separator !== "--" || !command.length)) throw new Error(USAGE);
  const policy = hasPolicy ? await readFile(words[1]) : null;
  const machine = await Machine.create(await load("vendor/v86.wasm"));
  try {
    await machine.resume(await load("state.bin"));
    if (!command.length) return await tour(machine);
    if (policy) machine.setPolicy(policy);
    const { output, status, isCut } = await machine.run(command.map(quote).join(" "));
    process.stdout.write(output);
    if (isCut) console.error("The rest of the output is not shown.");
    return status;
  } finally {
    await machine.emulator.destroy();
  }
}

process.exitCode = await main(process.argv.slice(2)).catch((error) => {
  console.error(error.message ?? error);
  return EXIT_USAGE;
});
