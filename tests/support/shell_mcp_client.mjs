// Drives `sharness-bash --mcp` with the official MCP client, and prints what it saw as JSON.
import { createRequire } from "node:module";

const require = createRequire(`${process.argv[2]}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: "sharness-bash", args: ["--mcp"] }));
const run = (input, options) => client.callTool({ name: "run_command", arguments: input }, undefined, options);
const seen = { server: client.getServerVersion().name, tools: (await client.listTools()).tools };

seen.plain = await run({ command: "echo 'é \"😀\"'; cat token; printf '\\0\\xff' >&2" });
seen.failing = await run({ command: "touch file", profile: "analyse" });
seen.folder = await run({ command: "pwd", cwd: "/tmp" });
seen.late = await run({ command: "sleep 60", timeout_s: 0.2 });
seen.large = await run({ command: "yes | head -c 3000000" });
seen.bad = await run({ command: 7 });
seen.unknown = await client.callTool({ name: "other" }).catch((error) => error.code);

const abort = new AbortController();
const cancelled = run({ command: "echo $$ >/tmp/pid; sleep 60" }, { signal: abort.signal }).catch(() => "cancelled");
await run({ command: "until [ -s /tmp/pid ]; do sleep 0.02; done" });
await client.ping();
abort.abort();
seen.cancelled = await cancelled;
seen.gone = await run({ command: "while kill -0 $(cat /tmp/pid) 2>/dev/null; do sleep 0.02; done", timeout_s: 20 });

await client.close();
console.log(JSON.stringify(seen));
