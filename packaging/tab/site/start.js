// A classic script, which runs even where the modules cannot, and so can say why.
(async () => {
  /** @param {string} id */
  const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
  try {
    if (location.protocol === "file:") throw new Error("Open this folder through a web server, not as a file.");
    if (typeof WebAssembly !== "object") throw new Error("This browser has no WebAssembly, or it is switched off.");
    element("status").textContent = "Loading…";
    const page = await import("./page.js").catch((error) => {
      throw new Error(
        "A script of the page is missing, is not served as text/javascript, or cannot run in this browser. " +
          error.message,
      );
    });
    await page.start();
  } catch (error) {
    element("status").textContent = "The guest did not start.";
    element("error").textContent = error instanceof Error ? error.message : String(error);
    element("error").hidden = false;
  }
  element("progress").hidden = true;
})();
