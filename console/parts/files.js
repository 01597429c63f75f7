// Brings files in as text, and hands them out again.

import { h, hint } from "../core/dom.js";
import { Failure } from "../core/failure.js";
import { button } from "../core/forms.js";
import { Panel } from "../core/panel.js";

/** Lines as the parser counts them. @param {string} text */
export function splitLines(text) {
  const lines = text.split(/\r\n|\r|\n/);
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

/** @param {(reader: FileReader) => void} start @returns {Promise<string>} */
function withReader(start) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(reader.error);
    start(reader);
  });
}

/** Unlike `Blob.text`, this honours a UTF-16 byte order mark, as the parser does. @param {Blob} bytes */
export const decode = (bytes) => withReader((reader) => reader.readAsText(bytes, "utf-8"));

/** A file's exact bytes, as the API takes them. @param {Blob} bytes */
export async function asBase64(bytes) {
  const dataUrl = await withReader((reader) => reader.readAsDataURL(bytes));
  return { robots_txt: dataUrl.split("base64,")[1] ?? "", encoding: /** @type {const} */ ("base64") };
}

/** Hands a file to the browser's downloads. @param {string} name @param {Blob} bytes */
export function download(name, bytes) {
  // With a type that it knows, a browser may add that type's ending to the name.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} text */
export async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
  } catch {
    throw new Failure("The browser refuses to copy, as it does without HTTPS. Download the file instead.");
  }
}

/**
 * A row of buttons, with a place below for what each reports.
 * @param {Record<string, () => Promise<string | void>>} actions By label.
 */
export function actionRow(actions) {
  const status = new Panel({ role: "status" });
  const buttons = Object.entries(actions).map(([label, action]) =>
    button(label, () =>
      status.load(async () => {
        const report = await action();
        if (!report) return [];
        const line = hint(report);
        setTimeout(() => line.remove(), 4000);
        return [line];
      }),
    ),
  );
  return h("div", "stack", h("div", "row", ...buttons), status.element);
}
