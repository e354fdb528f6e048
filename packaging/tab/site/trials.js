// What each example policy is tried with, and how a try is judged.

/**
 * @typedef {object} Trial
 * @property {string} title
 * @property {string} command
 * @property {number} [status] of a refusal; without it the command should succeed
 * @property {string} [says] what that refusal must print, so that no other failure counts
 * @property {boolean} [isGap] it succeeds although the policy forbids it
 * @property {string} [options] for `sharness-ai run`
 *
 * @typedef {import("./machine.js").Outcome} Outcome
 * @typedef {"allowed" | "refused" | "not enforced" | "FAILED"} Verdict
 */

const READ = { title: "Read a file in the workspace", command: "cat /work/notes.txt" };
const WRITE = { title: "Write to the workspace", command: "touch /work/new.txt" };
const CONNECT = {
  title: "Connect to port 8080 on the guest's loopback",
  command: "wget -q -O - http://127.0.0.1:8080/",
};
const READ_HOME = {
  title: "Read a file in the home",
  command: "cat /home/visitor/private.txt",
  status: 1,
  says: "No such file",
};
const EXECUTE = {
  title: "Run a program from the workspace",
  command: "sh -c /work/program",
  status: 126,
  says: "Permission denied",
};
const options = "--best-effort";

/** @type {Record<string, {file: string, summary: string, trials: Trial[]}>} */
export const EXAMPLES = {
  P0: {
    file: "/policies/p0-hello-world.json",
    summary: "P0 reads the system and the workspace, and writes nothing. It has 64 MiB and 8 processes.",
    trials: [
      { title: "Use 16 MiB", command: "dd if=/dev/zero of=/dev/null bs=16M count=1" },
      {
        title: "Use 100 MiB",
        command: "dd if=/dev/zero of=/dev/null bs=100M count=1",
        status: 137,
        says: "max_memory_mb",
      },
      {
        title: "Start 12 processes",
        command: "sh -c 'for i in $(seq 12); do sleep 600 & done'",
        status: 2,
        says: "max_pids",
      },
    ],
  },
  P1: {
    file: "/policies/p1-agent-session.json",
    summary:
      "P1 writes the workspace and /tmp, and connects only to port 443. This kernel has no port rules, so run refuses " +
      "to start. With --best-effort it starts, names the rule that it drops, and keeps the rest.",
    trials: [
      {
        title: "Start with a rule that this kernel cannot enforce",
        command: READ.command,
        status: 126,
        says: "needs Landlock ABI 4",
      },
      { ...WRITE, options },
      { ...EXECUTE, options },
      { ...READ_HOME, options },
      { ...CONNECT, options, isGap: true },
    ],
  },
  P2: {
    file: "/policies/p2-tool-server.json",
    summary: "P2 reads the system and the workspace. It writes nothing and has no network.",
    trials: [
      READ,
      { ...WRITE, status: 1, says: "Read-only file system" },
      READ_HOME,
      EXECUTE,
      { ...CONNECT, status: 1, says: "Connection refused" },
    ],
  },
};

/**
 * @param {string} file the policy's path in the guest
 * @param {{command: string, options?: string}} trial
 */
export function underPolicy(file, { command, options }) {
  return ["sharness-ai run --policy", file, "--workspace /work", options, "--", command].filter(Boolean).join(" ");
}

/**
 * A refusal counts only if it gives the expected reason, and the same command succeeds without the policy.
 * @param {Trial} trial
 * @param {Outcome} confined
 * @param {Outcome} control
 * @returns {Verdict}
 */
export function judge(trial, confined, control) {
  if (control.status !== 0 || confined.status !== (trial.status ?? 0)) return "FAILED";
  if (trial.says) return confined.output.includes(trial.says) ? "refused" : "FAILED";
  return trial.isGap ? "not enforced" : "allowed";
}
