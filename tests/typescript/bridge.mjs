// Connects one of the official clients, and then calls its methods: a request and an outcome on each line.
import { createInterface } from "node:readline";

const { sdk, stdio, url, token } = JSON.parse(process.argv[2]);
const modules = {
  1: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"],
  2: ["client", "client/stdio"],
}[sdk];
const { Client, StdioClientTransport, StreamableHTTPClientTransport } = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);

const transport = stdio
  ? new StdioClientTransport({ command: stdio[0], args: stdio.slice(1), env: process.env })
  : new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${token}` } } });
const client = new Client({ name: "typescript", version: "1" }, sdk === 2 ? { versionNegotiation: { mode: "auto" } } : {});
const complaints = [];
client.onerror = (error) => complaints.push(String(error));
const own = { connect: () => client.connect(transport), complaints: () => complaints };

for await (const line of createInterface({ input: process.stdin })) {
  const [method, ...parameters] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ value: (await (own[method] ? own[method]() : client[method](...parameters))) ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ thrown: String(error) }));
  }
}
await client.close();
