// A link names a view and its state in the fragment, as `#/test?url=…`, which browsers do not send to servers.

/** @typedef {Record<string, string | number | boolean | string[] | null | undefined>} Parameters */

/** A query string with its `?`. Empty values are left out. @param {Parameters} parameters */
export function queryString(parameters) {
  const query = new URLSearchParams();
  for (const [name, values] of Object.entries(parameters)) {
    for (const value of [values].flat().filter(Boolean)) query.append(name, String(value));
  }
  return query.size > 0 ? `?${query}` : "";
}

/** @param {string} view @param {Parameters} parameters */
export const linkTo = (view, parameters = {}) => `#/${view}${queryString(parameters)}`;

export function currentLink() {
  const match = /^#\/(\w+)(.*)/.exec(location.hash);
  return { view: match?.[1] ?? "", parameters: new URLSearchParams(match?.[2]) };
}
