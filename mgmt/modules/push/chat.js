// The chat page. What people write is only ever set as text.
(() => {
  const LINES_MAX = 1000;
  const find = (/** @type {string} */ id) =>
    /** @type {HTMLInputElement} */ (document.getElementById(id));
  const [status, lines, name, text] = ["status", "lines", "name", "text"].map(find);
  /** @type {import("socket.io-client").Socket} */
  const socket = Reflect.get(window, "io")({ transports: ["websocket"] });

  socket.on("connect", () => status.textContent = "Connected");
  socket.on("disconnect", () => status.textContent = "Reconnecting…");
  socket.on("connect_error", error => status.textContent = `Cannot connect: ${error.message}`);

  socket.on("said", (who, what) => {
    const isAtEnd = lines.scrollHeight - lines.scrollTop - lines.clientHeight < 2;
    const line = lines.appendChild(document.createElement("p"));

    line.appendChild(document.createElement("b")).textContent = who;
    line.appendChild(document.createElement("span")).textContent = what;
    if (lines.childElementCount > LINES_MAX)
      lines.firstElementChild?.remove();
    if (isAtEnd)
      lines.scrollTop = lines.scrollHeight;
  });

  find("form").addEventListener("submit", async event => {
    const said = text.value;

    event.preventDefault();
    text.value = "";
    const problem = await socket.emitWithAck("say", name.value, said)
      .catch(() => "The connection broke, so that may not have been sent.");
    status.textContent = problem ?? "Connected";
    if (problem)
      text.value ||= said;
  });
})();
