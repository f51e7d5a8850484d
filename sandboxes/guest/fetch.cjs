// Node before 24 may ignore the proxy variables, and the proxy is the only way out. Debian's Node brings undici.
const direct = globalThis.fetch;
let proxy;
if (direct && process.env.https_proxy && parseInt(process.versions.node) < 24) {
  globalThis.fetch = async (input, options) => {
    const { hostname } = new URL(input.url ?? input);
    if (["", "localhost", "127.0.0.1", "[::1]"].includes(hostname)) return direct(input, options);
    for (const undici of ["undici", "/usr/share/nodejs/undici"]) {
      try {
        proxy ??= new (require(undici).ProxyAgent)(process.env.https_proxy);
      } catch {} // With neither, Node's own support is all there is.
    }
    return direct(input, { dispatcher: proxy, ...options });
  };
}
