// Loaded into every Node process under `robotsd run`. A Node without built-in proxy support would go direct, so there
// this opens the connections of fetch, http and https as tunnels through the proxy.
"use strict";

if (process.env.https_proxy && !process.allowedNodeEnvironmentFlags.has("--use-env-proxy")) {
  const http = require("node:http");
  const https = require("node:https");
  const net = require("node:net");
  const tls = require("node:tls");

  const proxy = new URL(process.env.https_proxy);
  const unbracketed = (host) => host.replace(/^\[|\]$/g, "");
  const proxyAddress = { host: unbracketed(proxy.hostname), port: Number(proxy.port || 80) };
  const credentials = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const authorization = `Basic ${Buffer.from(credentials).toString("base64")}`;

  const tunnel = (host, port, tlsOptions, done) => {
    const path = net.isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
    const headers = { host: path, "proxy-authorization": authorization };
    const request = http.request({ method: "CONNECT", path, headers, createConnection: () => net.connect(proxyAddress) });
    request.on("error", done);
    request.on("connect", (response, socket) => {
      if (response.statusCode !== 200) {
        socket.destroy();
        done(new Error(`the robotsd proxy answered ${response.statusCode}`));
      } else {
        done(null, tlsOptions ? tls.connect({ ...tlsOptions, host, socket }) : socket);
      }
    });
    request.end();
  };

  for (const { prototype } of [http.Agent, https.Agent]) {
    const connectDirectly = prototype.createConnection;
    prototype.createConnection = function (options, done) {
      // A library that reads the proxy variables itself is already on its way there.
      const isToProxy = options.host === proxyAddress.host && Number(options.port) === proxyAddress.port;
      if (isToProxy || options.socketPath || options.socket) return connectDirectly.call(this, options, done);
      tunnel(options.host, options.port, prototype === https.Agent.prototype && options, done);
    };
  }

  // Node does not export the class behind fetch, but sets up one instance of it when Headers is first used.
  if (typeof Headers === "function") {
    const dispatcher = Symbol.for("undici.globalDispatcher.1");
    globalThis[dispatcher] = new globalThis[dispatcher].constructor({
      connect({ protocol, hostname, port }, done) {
        const isSecure = protocol === "https:";
        tunnel(unbracketed(hostname), port || (isSecure ? 443 : 80), isSecure && {}, done);
      },
    });
  }
}
