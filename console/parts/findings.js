// What the linter found.

import { badge, h, hint } from "../core/dom.js";
import { linkButton } from "../core/forms.js";
import { count, quoted } from "../core/words.js";

/** @import { Schemas } from "../types.js" */

/** @param {Schemas["Findings"]} report @param {(line: number) => void} selectLine */
export function findingList({ findings, total }, selectLine) {
  if (total === 0) return [h("p", { className: "notice allow", role: "status" }, "No findings.")];
  const rows = findings.map(({ line, severity, code, message, fix }) => {
    if (code === "more_findings") return h("li", "hint", message);
    const place = linkButton(`Line ${line}`, () => selectLine(line));
    return h(
      "li",
      {},
      h("div", "row", badge(severity, severity), place, h("span", "hint", code)),
      h("p", {}, ...quoted(message)),
      fix && hint("Fix: ", ...quoted(fix)),
    );
  });
  return [h("p", { className: "hint", role: "status" }, count(total, "finding")), h("ul", "list", ...rows)];
}
