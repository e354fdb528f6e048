/* The canonical form and policy v0. JSON.parse would hide duplicate keys and 1.0, so the text is walked here. */
const LIMIT_BYTES = 1 << 20, LIMIT_DEPTH = 32;
const utf8 = (text) => new TextEncoder().encode(text);

/* Objects become Maps, in which no key is special. */
function parseStrictly(text) {
  let at = text.startsWith("\ufeff") ? 1 : 0;
  const refuse = (why) => {
    throw new Error(`line ${text.slice(0, at).split("\n").length}: ${why}`);
  };
  const take = (pattern) => {
    pattern.lastIndex = at;
    const found = pattern.exec(text);
    at += found ? found[0].length : 0;
    return found && found[0];
  };
  const skipSpace = () => take(/[ \t\r\n]*/y);
  const accept = (mark) => (skipSpace(), text[at] === mark && ++at);

  function string() {
    const start = at - 1;
    while (take(/[^"\\\0-\x1f]+|\\["\\\/bfnrt]|\\u[0-9a-fA-F]{4}/y));
    if (text[at++] !== '"') refuse("a string is not closed, or holds a raw control character or a bad escape");
    const decoded = JSON.parse(text.slice(start, at));
    return /\p{Surrogate}/u.test(decoded) ? refuse("a string holds a lone surrogate") : decoded;
  }
  function sequence(close, item) {
    if (accept(close)) return;
    do item();
    while (accept(","));
    if (!accept(close)) refuse(`expected a comma or ${close}`);
  }
  function member(object, depth) {
    const key = accept('"') ? string() : refuse("expected a key in double quotes");
    if (object.has(key)) refuse(`duplicate key "${key}"`);
    if (key.includes("\0")) refuse("a key holds U+0000");
    if (!accept(":")) refuse("expected a colon");
    object.set(key, value(depth + 1));
  }
  function value(depth) {
    if (depth > LIMIT_DEPTH) refuse(`nested deeper than ${LIMIT_DEPTH} levels`);
    if (accept('"')) return string();
    const container = accept("{") ? new Map() : accept("[") ? [] : null;
    if (container instanceof Map) sequence("}", () => member(container, depth));
    else if (container) sequence("]", () => container.push(value(depth + 1)));
    if (container) return container;
    const word = take(/true|false|null|-?(0|[1-9][0-9]*)/y) ?? refuse("expected a JSON value");
    if (take(/[.eE]/y)) refuse("a number must be written without a fraction or an exponent");
    const plain = JSON.parse(word);
    return typeof plain === "number" && !Number.isSafeInteger(plain) ? refuse("integers must stay within 2^53-1") : plain;
  }

  if (utf8(text).length > LIMIT_BYTES) throw new Error("the text is larger than 1 MiB");
  const whole = value(0);
  skipSpace();
  return at < text.length ? refuse("there is more after the JSON value") : whole;
}

/* By code point, as UTF-8 bytes sort. JavaScript's own order is by UTF-16 unit. */
function compareKeys(left, right) {
  const a = utf8(left), b = utf8(right), at = a.findIndex((byte, index) => byte !== b[index]);
  return at < 0 || at >= b.length ? a.length - b.length : a[at] - b[at];
}

/* JSON.stringify escapes strings exactly as the canonical form does, and writes -0 as 0. */
function canonical(value) {
  if (Array.isArray(value)) return `[${value.map(canonical).join(",")}]`;
  if (!(value instanceof Map)) return JSON.stringify(value);
  const members = [...value.keys()].sort(compareKeys).map((key) => `${canonical(key)}:${canonical(value.get(key))}`);
  return `{${members.join(",")}}`;
}

/* A shape is a function that throws on a value which does not fit. */
const rule = (fits, sentence) => (value, path) => {
  if (!fits(value)) throw new Error(`${path}: ${sentence}`);
};
const isText = (value) => typeof value === "string";
const isPlainText = (value) => isText(value) && /^[^\0-\x1f\x7f]+$/.test(value);
const isPath = (value) => isPlainText(value) && (value === "/" || (value[0] === "/" && !/\/\.{0,2}(\/|$)/.test(value)));
const integer = (least, most) =>
  rule((value) => Number.isInteger(value) && value >= least && value <= most, `must be an integer from ${least} to ${most}`);
const listOf = (shape) => (value, path) => {
  rule(Array.isArray, "must be a list")(value, path);
  value.forEach((item, index) => shape(item, `${path}[${index}]`));
};
const objectOf = (required, optional = {}) => (value, path) => {
  rule((given) => given instanceof Map, "must be an object")(value, path);
  const shapes = new Map(Object.entries({ ...required, ...optional }));
  for (const key of Object.keys(required)) rule(() => value.has(key), `lacks "${key}"`)(value, path);
  for (const [key, item] of value) (shapes.get(key) ?? rule(() => false, "is not a known key"))(item, `${path}.${key}`);
};

const anything = () => {};
const freeText = rule(isText, "must be a string");
const count = integer(0, Number.MAX_SAFE_INTEGER);
const id = rule((value) => isPlainText(value) && [...value].length <= 200, "must be 1 to 200 characters, none a control");
const paths = listOf(rule(isPath, "must be an absolute, normalised path"));
const ports = objectOf({ connect_tcp_ports: listOf(integer(1, 65535)) });
const policyShape = objectOf(
  {
    pbp: integer(1, 1),
    id,
    files: objectOf({}, { read: paths, write: paths, exec: paths }),
    network: (value, path) => value === "none" || ports(value, path),
  },
  {
    layer: freeText,
    notes: freeText,
    process: objectOf({}, { no_new_privs: rule((value) => value === true, "must be true"), max_memory_mb: count, max_pids: count }),
  },
);
/* Its outline only: `manifest check` knows the rest. */
const manifestShape = objectOf(
  { pbp_manifest: integer(1, 1), id, edges: listOf(anything), app: anything, components: anything },
  { notes: freeText, filter: anything, ask: listOf(anything), setup: listOf(anything) },
);

/* Resolves to {kind, form, hash}, or rejects with the reason why the text has no hash. */
async function hashDocument(text) {
  const value = parseStrictly(text);
  const kind = value instanceof Map && value.has("pbp_manifest") ? "manifest" : "policy";
  (kind === "manifest" ? manifestShape : policyShape)(value, "$");
  if (!crypto.subtle) throw new Error("browsers hash only in a page opened from a file, from localhost or over HTTPS");
  const form = canonical(value);
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", utf8(form)));
  return { kind, form, hash: "sha256:" + Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") };
}
