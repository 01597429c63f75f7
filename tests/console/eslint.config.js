// Paths are from the repository's root, where `npm run lint` runs ESLint.

import js from "@eslint/js";
import globals from "globals";

const MARKUP_SINKS = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
  {
    files: ["console/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-syntax": [
        "error",
        ...MARKUP_SINKS.map((name) => ({ selector: `Identifier[name=${name}]`, message: "Build nodes with dom.js." })),
      ],
    },
  },
  { files: ["tests/console/**/*.js"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
