function drawEdges() {
  const callers = Object.keys(data.edges), callees = data.edges.launcher;
  const cell = (caller, callee) => {
    if (!data.edges[caller].includes(callee)) return element("td", caller === callee ? "" : "refused");
    return caller === "launcher" ? element("td.warn", "operator") : element("td.good", "allowed");
  };
  byId("edges").append(
    element("tr", element("th", "from \\ to"), ...callees.map((name) => element("th", name))),
    ...callers.map((caller) => element("tr", element("th", caller), ...callees.map((callee) => cell(caller, callee)))),
  );
}

function drawSection({ title, rows }) {
  const list = element("dl");
  for (const { label, items } of rows) {
    const values = element("dd");
    for (const item of items) values.append(element("span.chip", item));
    list.append(element("dt", label), values);
  }
  return element("section.card", element("h3", title), list);
}

async function hashSource() {
  const text = byId("source").value;
  const result = await hashDocument(text).catch((error) => ({ error }));
  if (text !== byId("source").value) return;
  byId("canonical").replaceChildren(visible(result.form ?? ""));
  if (result.error) banner("result", "bad", "Refused: " + result.error.message);
  else if (result.hash === data.hash) banner("result", "good", `${result.hash} is the manifest shown above`);
  else banner("result", "warn", `${result.hash} is this ${result.kind}'s hash, and is not the manifest shown above`);
}

byId("name").append(visible(data.id));
byId("hash").append(data.hash);
drawEdges();
for (const section of data.sections) byId("rights").append(drawSection(section));
hashDocument(data.text).then(
  ({ hash }) =>
    hash === data.hash
      ? banner("recomputed", "good", "This browser computed the same hash from the manifest's text.")
      : banner("recomputed", "bad", `This browser computed another hash from the manifest's text: ${hash}`),
  (error) => banner("recomputed", "bad", "This browser could not recompute the hash: " + error.message),
);
byId("source").value = data.text;
byId("source").addEventListener("input", hashSource);
hashSource();
