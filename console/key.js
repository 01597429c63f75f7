// The API key. It is kept for this tab alone, and leaves it only in the Authorization header.

import { h, hint } from "./dom.js";
import { button, field, form, input, submit } from "./forms.js";

const STORED = "robotsd-key";

export const currentKey = () => sessionStorage.getItem(STORED);

export const forgetButton = button("Forget key", () => {
  sessionStorage.removeItem(STORED);
  // What the key showed goes with it.
  location.reload();
});
forgetButton.hidden = !currentKey();

/** @type {Promise<boolean> | undefined} */
let asking;

/**
 * Resolves to whether a key was given. Requests that are refused together share one dialog.
 * @param {string} why
 */
export function askForKey(why) {
  asking ??= new Promise((resolve) => {
    const secret = input({
      type: "password",
      required: true,
      pattern: " *[!-~]+ *",
      title: "The secret alone, in ASCII",
    });
    const keep = () => {
      sessionStorage.setItem(STORED, secret.value.trim());
      forgetButton.hidden = false;
      dialog.close("given");
    };
    const dialog = h(
      "dialog",
      { ariaLabel: "API key needed" },
      h("h2", {}, "API key needed"),
      h("p", {}, why),
      form(
        keep,
        field("Secret", secret, "full"),
        submit("Use key"),
        button("Cancel", () => dialog.close()),
      ),
      hint("It is kept until you close this tab."),
    );
    dialog.addEventListener("close", () => {
      dialog.remove();
      asking = undefined;
      resolve(dialog.returnValue === "given");
    });
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
