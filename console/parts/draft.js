// The file in the editor. A text area holds only Unicode with LF, so the file's own form is kept here.

import { Failure } from "../core/failure.js";
import { decode } from "./files.js";

/** Windows-1252 gives each byte a character of its own, so any file survives the way there and back. */
const WINDOWS_1252 = new TextDecoder("windows-1252");
const BYTE_OF_CHARACTER = new Map(
  Array.from({ length: 256 }, (_, byte) => [WINDOWS_1252.decode(Uint8Array.of(byte)), byte]),
);

export class Draft {
  #original;
  #lineEnd;

  /** @param {Blob} original @param {string} text The original, decoded. @param {boolean} isUnicode */
  constructor(original, text, isUnicode) {
    this.#original = original;
    this.#lineEnd = /\r\n|\r|\n/.exec(text)?.[0] ?? "\n";
    this.text = text.replace(/\r\n?/g, "\n");
    this.isUnicode = isUnicode;
  }

  /** @param {string} text */
  static ofText(text) {
    return new Draft(new Blob([text]), text, true);
  }

  /** @param {Blob} bytes */
  static async ofBytes(bytes) {
    const array = new Uint8Array(await bytes.arrayBuffer());
    if (isUnicode(array)) return new Draft(bytes, await decode(bytes), true);
    return new Draft(bytes, WINDOWS_1252.decode(array), false);
  }

  /** The file with this text: the original bytes if nothing was changed. @param {string} text */
  bytesOf(text) {
    if (text === this.text) return this.#original;
    const lines = text.replaceAll("\n", this.#lineEnd);
    return new Blob([this.isUnicode ? lines : Uint8Array.from(lines, toWindows1252)]);
  }
}

/** @param {Uint8Array} bytes */
function isUnicode(bytes) {
  const hasUtf16Mark = ["255,254", "254,255"].includes(bytes.subarray(0, 2).join());
  try {
    new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    return true;
  } catch {
    return hasUtf16Mark;
  }
}

/** @param {string} character */
function toWindows1252(character) {
  const byte = BYTE_OF_CHARACTER.get(character);
  if (byte === undefined) throw new Failure(`Windows-1252 has no \`${character}\`. Press Convert to UTF-8.`);
  return byte;
}
