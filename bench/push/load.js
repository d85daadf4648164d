// Holds Socket.IO connections to an echo server: node load.js HOST:PORT CONNECTIONS
// It prints their number once all are open. Each line of input, "SECONDS WINDOW", then starts a
// round, and is answered with the number of echoes. A wrong echo or a lost connection ends it.
// It writes the packets itself, since the stock client could not keep a server busy.
const { createInterface } = require("node:readline");
const { WebSocket } = require("ws");

const OPENING_AT_ONCE = 100;
const [address, total] = [process.argv[2], Number(process.argv[3])];
let isSending = false;
let echoes = 0;
let inFlight = 0;
let onDrained = () => {};

/** @param {string} problem @returns {never} */
function fail(problem) {
  console.error(problem);
  process.exit(1);
}

class Connection {
  sent = 0;
  answered = 0;

  /** @param {number} id @param {(connection: Connection) => void} onOpen */
  constructor(id, onOpen) {
    this.id = id;
    this.onOpen = onOpen;
    this.socket = new WebSocket(`ws://${address}/socket.io/?EIO=4&transport=websocket`,
      { perMessageDeflate: false });
    this.socket.on("message", data => this.receive(data.toString()));
    this.socket.on("error", error => fail(`connection ${id}: ${error.message}`));
    this.socket.on("close", code => fail(`connection ${id} was closed with code ${code}`));
  }

  /** @param {number} number */
  payload(number) {
    return `{"from":${this.id},"number":${number},"text":"Hello, world!"}`;
  }

  send() {
    inFlight++;
    this.socket.send(`42["message",${this.payload(this.sent++)}]`);
  }

  /** @param {string} packet */
  receive(packet) {
    if (packet === `42["message-back",${this.payload(this.answered)}]`) {
      this.answered++;
      echoes++;
      inFlight--;
      if (isSending)
        this.send();
      else if (inFlight === 0)
        onDrained();
    } else if (packet === "2") {
      this.socket.send("3");
    } else if (packet.startsWith("0{")) {
      this.socket.send("40");
    } else if (packet === '42["auth",{}]') {
      this.onOpen(this);
    } else if (!/^40\{"sid":"[^"]+"\}$/.test(packet)) {
      fail(`connection ${this.id} did not expect ${packet}`);
    }
  }
}

async function main() {
  /** @type {Connection[]} */
  const connections = [];
  let begun = 0;

  await Promise.all(Array.from({ length: OPENING_AT_ONCE }, async () => {
    while (begun < total)
      connections.push(await new Promise(resolve => new Connection(begun++, resolve)));
  }));
  console.log(connections.length);
  for await (const line of createInterface({ input: process.stdin })) {
    const [seconds, window] = line.split(" ").map(Number);

    echoes = 0;
    isSending = true;
    setTimeout(() => isSending = false, seconds * 1000);
    for (let i = 0; i < window; i++)
      connections.forEach(connection => connection.send());
    await new Promise(resolve => onDrained = () => resolve(null));
    console.log(echoes);
  }
  process.exit(0);
}

main();
