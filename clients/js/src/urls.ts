/** A string that is no URL stands for itself, so that the service denies it apart from all others. */
export function originOf(url: string): string {
  return URL.canParse(url) ? new URL(url).origin : url;
}

/** The URL as an HTTP client sends it, which is the form that a permit's signature must cover. */
export function asSent(url: string | URL): string {
  return URL.canParse(String(url)) ? new URL(url).href : String(url);
}

/** A URL for a message, without its credentials. */
export function quoted(url: string): string {
  return JSON.stringify(url.replace(/^([^/?#]*\/\/)[^/?#]*@/, '$1'));
}
