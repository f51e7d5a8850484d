// Node before 24 ignores the proxy variables, and the proxy is the only way out. Debian's Node brings undici.
const direct = globalThis.fetch;
let proxy;
if (direct && process.env.https_proxy && parseInt(process.versions.node) < 24) {
  globalThis.fetch = async (input, options) => {
    const { hostname } = new URL(input.url ?? input);
    if (["", "localhost", "127.0.0.1", "[::1]"].includes(hostname)) return direct(input, options);
    proxy ??= new (require("undici").ProxyAgent)(process.env.https_proxy);
    return direct(input, { dispatcher: proxy, ...options });
  };
}
