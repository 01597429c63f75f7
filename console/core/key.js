// The API key. It is kept for this tab alone, and leaves it only in the Authorization header.

import { h, hint } from "./dom.js";
import { button, field, form, input, submit } from "./forms.js";
import { capitalized } from "./words.js";

const STORED = "robotsd-key";

export const currentKey = () => sessionStorage.getItem(STORED);

export const forgetButton = button("Forget key", () => {
  sessionStorage.removeItem(STORED);
  forgetButton.hidden = true;
  // What the key showed goes with it. The browser asks first if the editor holds unsaved work.
  location.reload();
});
forgetButton.hidden = !currentKey();

/** @param {string} key */
export function keepKey(key) {
  sessionStorage.setItem(STORED, key);
  forgetButton.hidden = false;
}

/** @type {Promise<string | null> | undefined} */
let asking;

/**
 * Resolves to the secret that the user gives, if any. Requests that are refused together share one dialog.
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
    const finish = (/** @type {string | null} */ key) => {
      removeEventListener("hashchange", cancel);
      dialog.onclose = null;
      dialog.close();
      dialog.remove();
      asking = undefined;
      resolve(key);
    };
    const cancel = () => finish(null);
    const dialog = h(
      "dialog",
      { ariaLabel: "API key needed", onclose: cancel },
      h("h2", {}, "API key needed"),
      h("p", {}, capitalized(why)),
      form(
        () => finish(secret.value.trim()),
        field("Secret", secret, "full"),
        submit("Use key"),
        button("Cancel", cancel),
      ),
      hint("It is kept until you close this tab."),
    );
    // Over another view, the dialog would carry out an action that the user can no longer see.
    addEventListener("hashchange", cancel);
    document.body.append(dialog);
    dialog.showModal();
  });
  return asking;
}
