const ROWS_AT_ONCE = 500;
const number = (value) => value.toLocaleString("en");
const isRefusal = (entry) => entry.line.verdict === "refuse";

function drawHead() {
  const { summary, verdict } = data;
  const begins = (line) => verdict.runs ? line.event === "ready" && !line.unverified : line.role === "launcher" && line.event === "start";
  const start = data.entries.find(({ line }) => begins(line))?.line ?? {};
  byId("name").append(visible(start.manifest_id ?? "Audit log"));
  const mood = { finished: "good", "cut-short": "warn" }[verdict.state] ?? "bad";
  banner("verdict", mood, `When this page was made, the log was ${verdict.state === "damaged" ? "not verified: " : ""}${verdict.message}.`);
  const facts = {
    session: verdict.runs ? [...new Set(verdict.runs.map((run) => run.session))].join(", ") : start.session,
    ...(verdict.runs ? { runs: verdict.runs.map((run) => run.role + (run.ended ? "" : " (no end)")).join(", ") } : { workspace: start.workspace }),
    manifest: start.manifest,
    "time (UTC)": `${data.entries[0]?.line.time} to ${data.entries.at(-1)?.line.time}`,
    hosts: Object.entries(summary.hosts).map(([host, times]) => `${host} (${times})`).join(", ") || "none",
    log: data.file,
  };
  for (const [label, value] of Object.entries(facts)) byId("facts").append(element("dt", label), element("dd", element("code", value ?? "unknown")));
  const totals = { commands: "commands", requests: "web requests", file_changes: "file changes", model_calls: "model calls",
    tokens: "tokens", filtered: "secrets filtered", refused: "refusals" };
  for (const [key, label] of Object.entries(totals))
    byId("totals").append(element(key === "refused" && summary[key] ? "div.card.bad" : "div.card", element("b", number(summary[key])), label));
}

function drawAttention() {
  const refusals = Object.values(data.summary.refusals), findings = Object.keys(data.summary.findings);
  const add = (...nodes) => byId("attention").append(...nodes);
  if (data.left_out) add(element("p.banner.warn", `The timeline leaves out the last ${number(data.left_out)} lines; the totals count them. "sharness-ai audit show" lists them all.`));
  if (findings.length) add(element("h2", "To check in the workspace"), ...findings.map((text) => element("p.banner.warn", text)));
  if (refusals.length) add(element("h2", "Refusals"));
  for (const { role, count, message, remedy } of refusals)
    add(element("div.card", element("b", count > 1 ? `${role}, ${count} times: ` : `${role}: `), message ?? "", remedy ? element("pre", remedy) : ""));
}

function drawEntry(entry) {
  const { line, text, details } = entry;
  const head = element(isRefusal(entry) || line.unverified ? "summary.bad" : "summary",
    element("time", String(line.time).slice(11, 23)), element("b", line.role),
    element("span", line.unverified ? "unverified" : isRefusal(entry) ? "refused" : line.event), element("div", element("pre", text), element("pre.note", details)));
  const row = element("details", head);
  row.addEventListener("toggle", () => row.append(element("pre", JSON.stringify(line, null, 2))), { once: true });
  return row;
}

let matching = [];

function drawMore() {
  const shown = byId("timeline").childElementCount;
  byId("timeline").append(...matching.slice(shown, shown + ROWS_AT_ONCE).map(drawEntry));
  byId("more").hidden = shown + ROWS_AT_ONCE >= matching.length;
}

function applyFilters() {
  const role = byId("role").value, wanted = byId("search").value.toLowerCase(), refusalsOnly = byId("refused").checked;
  matching = data.entries.filter((entry) => (!role || entry.line.role === role) && (!refusalsOnly || isRefusal(entry)) &&
    `${entry.line.event} ${entry.text} ${entry.details}`.toLowerCase().includes(wanted));
  byId("count").textContent = `${number(matching.length)} of ${number(data.entries.length)} lines`;
  byId("timeline").replaceChildren();
  drawMore();
}

// A log system may give one role's lines after another's.
if (data.verdict.runs) data.entries.sort((one, other) => Date.parse(one.line.time) - Date.parse(other.line.time));
drawHead();
drawAttention();
for (const role of new Set(data.entries.map(({ line }) => line.role))) byId("role").append(element("option", role));
for (const id of ["role", "refused", "search"]) byId(id).addEventListener("input", applyFilters);
byId("more").addEventListener("click", drawMore);
applyFilters();
