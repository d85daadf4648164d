// What `web` answers for GET /hello, from Node's built-in server: node hello.js HOST PORT
const body = Buffer.from("Hello, world!\n");
const headers = { "Content-Type": "text/plain; charset=utf-8", "Content-Length": body.length };

require("node:http").createServer((request, response) => {
  if (request.url === "/hello")
    response.writeHead(200, headers).end(body);
  else
    response.writeHead(404).end();
}).listen(Number(process.argv[3]), process.argv[2]);
