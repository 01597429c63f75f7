// A view's state is in the fragment, as `#/test?url=…`, which browsers do not send to servers.

/** @typedef {Record<string, string | number | boolean | string[] | undefined>} Parameters */

/** A query string with its `?`. Empty values are left out. @param {Parameters} parameters */
export function query(parameters) {
  const pairs = Object.entries(parameters).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter(Boolean)
      .map((value) => [name, String(value)]),
  );
  return pairs.length > 0 ? `?${new URLSearchParams(pairs)}` : "";
}

/** @param {string} view @param {Parameters} parameters */
export const linkTo = (view, parameters = {}) => `#/${view}${query(parameters)}`;

export function currentLink() {
  const [, view = "", search = ""] = /^#\/(\w+)(.*)/.exec(location.hash) ?? [];
  return { view, parameters: new URLSearchParams(search) };
}

/** Puts a view's state in the address bar, unless the user has left it. @param {string} view @param {Parameters} state */
export function remember(view, state) {
  if (currentLink().view === view) history.replaceState(null, "", linkTo(view, state));
}

/** Opens a link, even if it is the current one. @param {string} link */
export function go(link) {
  if (link === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = link;
}
