// Brings files in as text, and hands them out again.

import { request } from "./api.js";
import { h } from "./dom.js";
import { button } from "./forms.js";

/** Lines as the parser counts them. @param {string} text */
export function splitLines(text) {
  const lines = text.split(/\r\n|\r|\n/);
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

/**
 * Unlike `Blob.text`, a FileReader honours a UTF-16 byte order mark, as the parser does.
 * @param {Blob} bytes
 * @returns {Promise<string>}
 */
export function decode(bytes) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsText(bytes, "utf-8");
  });
}

/** @param {string} path @param {AbortSignal} signal */
export async function readFile(path, signal) {
  return decode(await (await request(path, { signal })).blob());
}

/** Buttons that copy and download a robots.txt. @param {() => string} text */
export function saveButtons(text) {
  const status = h("span", { className: "hint", role: "status" });
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text());
      status.textContent = "Copied.";
      setTimeout(() => status.replaceChildren(), 4000);
    } catch {
      status.textContent = "The browser refuses to copy, as it does without HTTPS. Download the file instead.";
    }
  };
  const download = () => {
    const href = URL.createObjectURL(new Blob([text()], { type: "text/plain" }));
    h("a", { href, download: "robots.txt" }).click();
    URL.revokeObjectURL(href);
  };
  return h("span", "row", button("Copy", copy), button("Download", download), status);
}
