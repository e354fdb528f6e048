// Fetches the emulator and the saved state from beside the page.

/** @param {string} name */
async function request(name) {
  // The files must be of one build, so the server is asked whether a cached one is still current.
  const response = await fetch(name, { cache: "no-cache" }).catch(() => {
    throw new Error(`Cannot load ${name}: the server did not answer.`);
  });
  if (!response.ok) throw new Error(`Cannot load ${name}: the server answered ${response.status}.`);
  return response;
}

/**
 * @param {string} name
 * @param {number} size
 * @param {(bytes: number) => void} onPiece
 */
async function receive(name, size, onPiece) {
  const reader = /** @type {ReadableStream<Uint8Array>} */ ((await request(name)).body).getReader();
  const bytes = new Uint8Array(size);
  let length = 0;
  while (length <= size) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (!value) break;
    if (length + value.length <= size) bytes.set(value, length);
    length += value.length;
    onPiece(value.length);
  }
  if (length !== size) throw new Error(`Cannot load ${name}: it was cut short, or is from another build.`);
  return bytes.buffer;
}

/**
 * @param {string[]} names
 * @param {(loaded: number, total: number) => void} onProgress
 */
export async function download(names, onProgress) {
  /** @type {Record<string, number>} */
  const sizes = await (await request("sizes.json")).json().catch(() => {
    throw new Error("Cannot load sizes.json: it is not JSON.");
  });
  const total = names.reduce((sum, name) => sum + sizes[name], 0);
  const files = [];
  let loaded = 0;
  for (const name of names)
    files.push(await receive(name, sizes[name], (bytes) => onProgress((loaded += bytes), total)));
  return files;
}
