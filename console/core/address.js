// Addresses as people type them, often without a scheme.

/** @param {string} typed */
export const hasScheme = (typed) => /^\s*[a-z][a-z\d+.-]*:\/\//i.test(typed);

/** @param {string} typed */
export const withScheme = (typed, scheme = "https") =>
  hasScheme(typed) ? typed.trim() : `${scheme}://${typed.trim()}`;

/** What is no address comes back as it is, for the service to explain. @param {string} typed */
export const hostOf = (typed) => URL.parse(withScheme(typed))?.hostname ?? typed.trim();

/** What is no address comes back as it is, for the service to explain. @param {string} typed */
export function originOf(typed) {
  const url = URL.parse(withScheme(typed));
  return url?.protocol.startsWith("http") ? url.origin : typed.trim();
}
