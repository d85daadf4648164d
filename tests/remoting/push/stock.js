// The stock client against push.example=echo and concierge.c: node stock.js URL TRANSPORTS RECOVERY
const assert = require("node:assert/strict");
const { ENOENT } = require("node:os").constants.errno;
const { io } = require("socket.io-client");

const [url, transports, recovers] =
  [process.argv[2], process.argv[3].split(","), process.argv[4] === "on"];
const next = (emitter, name) => new Promise(resolve => emitter.once(name, resolve));
let sockets = [];

function open(namespace, auth, options = { forceNew: true }) {
  const socket = io(url + namespace, { transports, auth, reconnection: false, ...options });
  const events = [];

  socket.onAny((...event) => events.push(event));
  // The next event, less the offset that recovery adds.
  socket.take = async () => {
    if (!events.length)
      await new Promise(resolve => socket.onAny(resolve));
    const event = events.shift();
    if (recovers && typeof event.at(-1) !== "function")
      assert.equal(typeof (socket.offset = event.pop()), "string");
    return event;
  };
  socket.order = async (...order) => assert.equal(await socket.emitWithAck(...order), 0);
  sockets.push(socket);
  return socket;
}

async function guest(auth) {
  const socket = open("/desk", { token: "sesame", ...auth });

  await next(socket, "connect");
  return socket;
}

// Nothing else is on its way to the socket if what is sent to it now comes next.
async function assertQuiet(socket) {
  await socket.order("to-device", socket.id, "last");
  assert.deepEqual(await socket.take(), ["news", socket.id, "last"]);
}

async function cut(socket) {
  const gone = next(socket, "disconnect");

  socket.io.engine.close();
  await gone;
}

const scenarios = {
  async namespacesShareAConnection() {
    const main = open("/", { token: "é\"1" }, {});
    const custom = main.io.socket("/custom", { auth: { n: [2] } });
    const greeting = next(custom, "auth");

    sockets.push(custom);
    assert.deepEqual(await main.take(), ["auth", { token: "é\"1" }]);
    assert.deepEqual(await greeting, { n: [2] });
    assert.notEqual(main.id, custom.id);
    assert.equal(await custom.emitWithAck("message-with-ack", "custom"), "custom");
    custom.disconnect();
    main.emit("message", 1, "two", { three: [null] });
    assert.deepEqual(await main.take(), ["message-back", 1, "two", { three: [null] }]);
  },

  async orderHoldsThroughTheUpgrade() {
    const socket = open("/");
    let count = 0;

    assert.deepEqual(await socket.take(), ["auth", {}]);
    do {
      for (let i = 0; i < 20; i++)
        socket.emit("message", count + i);
      for (let i = 0; i < 20; i++)
        assert.deepEqual(await socket.take(), ["message-back", count++]);
    } while (count < 60 || socket.io.engine.transport.name !== transports.at(-1));
  },

  async binary() {
    const values = [Buffer.from([0, 30, 255]), { deep: [Buffer.alloc(70000, "abc")] }, "🙂"];
    const socket = open("/custom");

    await socket.take();
    socket.emit("message", ...values);
    assert.deepEqual(await socket.take(), ["message-back", ...values]);
    assert.deepEqual(await new Promise(
      resolve => socket.emit("message-with-ack", ...values, (...back) => resolve(back))), values);
  },

  async refusals() {
    const errors = [open("/desk", { token: "barley" }), open("/nowhere")]
      .map(async socket => (await next(socket, "connect_error")).message);

    assert.deepEqual(await Promise.all(errors), ['wrong "token"', "Invalid namespace"]);
  },

  async rooms() {
    const [ann, bob, cat] = await Promise.all([guest(), guest(), guest()]);

    await Promise.all([ann.order("join", "red"), bob.order("join", "red")]);
    await cat.order("to-room", "red", Buffer.from("1"));
    for (const member of [ann, bob])
      assert.deepEqual(await member.take(), ["news", "red", Buffer.from("1")]);
    await bob.order("leave", "red");
    await cat.order("to-room", "red", 2);
    assert.deepEqual(await ann.take(), ["news", "red", 2]);
    await Promise.all([ann, bob, cat].map(assertQuiet));
  },

  async theLogicAsksAndDismisses() {
    const [ann, bob] = await Promise.all([guest(), guest()]);
    const [id, gone] = [bob.id, next(bob, "disconnect")];
    const answer = ann.emitWithAck("question", id);

    (await bob.take()).at(-1)({ bytes: Buffer.from("yes") });
    assert.deepEqual(await answer, { bytes: Buffer.from("yes") });
    await ann.order("dismiss", id);
    assert.equal(await gone, "io server disconnect");
    assert.equal(await ann.emitWithAck("to-device", id), -ENOENT);
  },

  async aReconnection() {
    const [ann, bob] = await Promise.all([guest(), guest()]);
    const id = ann.id;

    await ann.order("join", "blue");
    await assertQuiet(ann);
    await cut(ann);
    for (let number = 0; recovers && number < 3; number++)
      await bob.order("to-device", id, number);
    await bob.order("to-room", "blue", "missed");
    await next(ann.connect(), "connect");
    assert.deepEqual([Boolean(ann.recovered), ann.id === id], [recovers, recovers]);
    await bob.order("to-room", "blue", "live");
    const expected = [[id, 0], [id, 1], [id, 2], ["blue", "missed"], ["blue", "live"]];
    for (const news of recovers ? expected : [])
      assert.deepEqual(await ann.take(), ["news", ...news]);
    await assertQuiet(ann);
  },

  async aStolenSidResumesNothing() {
    const [ann, bob] = await Promise.all([guest(), guest()]);
    const id = ann.id;

    await assertQuiet(ann);
    await cut(ann);
    await bob.emitWithAck("to-device", id, "secret");
    const thief = await guest({ pid: id, sid: id, offset: ann.offset });
    assert.notEqual(thief.id, id);
    await assertQuiet(thief);
    if (recovers)
      assert.deepEqual(await ann.connect().take(), ["news", id, "secret"]);
  },
};

(async () => {
  for (const [name, scenario] of Object.entries(scenarios)) {
    const timer = setTimeout(() => assert.fail(`${name} is stuck`), 30000);

    await scenario();
    clearTimeout(timer);
    sockets.forEach(socket => socket.disconnect());
    sockets = [];
  }
  process.stdout.write("passed\n", () => process.exit(0));
})();
