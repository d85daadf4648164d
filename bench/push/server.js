// The logic of push.example=echo on npm's socket.io, with its defaults: node server.js HOST PORT
const { createServer } = require("node:http");
const { Server } = require("socket.io");

const http = createServer();
const server = new Server(http, { serveClient: false });

for (const namespace of ["/", "/custom"]) {
  server.of(namespace).on("connection", socket => {
    socket.emit("auth", socket.handshake.auth);
    socket.on("message", (...values) => socket.emit("message-back", ...values));
    socket.on("message-with-ack", (...values) => values.pop()(...values));
  });
}
http.listen(Number(process.argv[3]), process.argv[2]);
