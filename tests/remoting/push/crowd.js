// Stock clients behind a TCP balancer: node crowd.js COUNT PORT...
// It prints their ids once all are in the room. Each line of input, a number, is answered with
// a report when every client has that many of both `own` and `shared`. Any disorder ends it.
const assert = require("node:assert/strict");
const net = require("node:net");
const { createInterface } = require("node:readline");
const { setTimeout: sleep } = require("node:timers/promises");
const { io } = require("socket.io-client");

const [count, ...ports] = process.argv.slice(2);
const report = { disconnects: 0, recoveries: 0, open: Object.fromEntries(ports.map(p => [p, 0])) };
let turn = 0;

function balance(client) {
  const port = ports[turn++ % ports.length];
  const server = net.connect({ port, host: "127.0.0.1", noDelay: true });

  report.open[port]++;
  client.on("close", () => report.open[port]--);
  for (const [from, to] of [[client, server], [server, client]])
    from.on("error", () => {}).on("close", () => to.destroy()).pipe(to);
}

async function join(url) {
  const socket = io(`${url}/desk`, {
    transports: ["websocket"], forceNew: true, auth: { token: "sesame" },
    reconnectionDelay: 100, reconnectionDelayMax: 1000,
  });
  const client = { own: 0, shared: 0 };

  for (const kind of ["own", "shared"])
    socket.on(kind, number => assert.equal(number, client[kind]++, `${kind} of ${client.id}`));
  assert.equal(await socket.emitWithAck("join", "all"), 0);
  client.id = socket.id;
  socket.on("disconnect", () => report.disconnects++);
  socket.on("connect", () => {
    assert.ok(socket.recovered && socket.id === client.id, `${client.id} lost its session`);
    report.recoveries++;
  });
  return client;
}

const balancer = net.createServer({ noDelay: true }, balance).listen(0, "127.0.0.1", async () => {
  const url = `http://127.0.0.1:${balancer.address().port}`;
  const timer = setTimeout(() => assert.fail("the clients did not all get in"), 60000);
  const clients = await Promise.all(Array.from({ length: Number(count) }, () => join(url)));

  clearTimeout(timer);
  console.log(JSON.stringify(clients.map(client => client.id)));
  for await (const line of createInterface({ input: process.stdin })) {
    const lags = client => client.own !== Number(line) || client.shared !== Number(line);

    for (const deadline = Date.now() + 60000; clients.some(lags); await sleep(20))
      assert.ok(Date.now() < deadline, JSON.stringify([line, report, clients.filter(lags)]));
    console.log(JSON.stringify(report));
  }
  process.exit(0);
});
