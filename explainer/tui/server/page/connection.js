// A WebSocket that resumes its session after a reload or a dropped connection.
// It reports its state in <body data-state>, and keeps the lesson progress in localStorage.

const PING_INTERVAL_MS = 5000;
const SILENCE_TIMEOUT_MS = 15000; // a dropped network often closes no socket
const MAX_RETRY_DELAY_MS = 3000;
const MAX_PROGRESS_LENGTH = 200000;
const STATES_BY_CLOSE_CODE = { 1013: "full", 4000: "ended", 4001: "moved" };
const BASE_URL = new URL(".", location.href);
const SESSION_KEY = `explainer.session:${BASE_URL.pathname}`;
const PROGRESS_KEY = "explainer.serve.progress"; // without the path, whose code changes on restart
const NativeWebSocket = WebSocket;

// Both storages throw if the browser blocks them or they are full.
function readStorage(storageName, key) {
  try {
    return window[storageName].getItem(key) ?? "";
  } catch {
    return "";
  }
}

function writeStorage(storageName, key, value) {
  try {
    window[storageName].setItem(key, value);
  } catch {
    document.body.dataset.message = "blocked";
  }
}

function readProgress() {
  const progress = readStorage("localStorage", PROGRESS_KEY);
  return progress.length <= MAX_PROGRESS_LENGTH ? progress.toWellFormed?.() ?? progress : "";
}

class ResumableSocket extends EventTarget {
  #url;
  #socket = null;
  #timer;
  #retryCount = 0;
  #token;
  #mayBeDuplicate;

  constructor(url) {
    super();
    this.#url = new URL(url);
    this.#url.searchParams.set("resumable", "");
    // A duplicated tab copies sessionStorage while the original is still open.
    const [token, tabState] = readStorage("sessionStorage", SESSION_KEY).split(" ");
    this.#token = token;
    this.#mayBeDuplicate = tabState === "open" && !document.wasDiscarded;
    addEventListener("pagehide", () => {
      this.#disconnect();
      if (!this.#mayBeDuplicate) this.#saveToken("closed");
    });
    addEventListener("pageshow", ({ persisted }) => persisted && this.#connect());
    addEventListener("storage", ({ key }) => {
      if (key === PROGRESS_KEY) this.send(JSON.stringify(["progress", readProgress()]));
    });
    setInterval(() => this.send('["ping",0]'), PING_INTERVAL_MS);
    this.#connect();
  }

  // Input is discarded while disconnected, as the visitor cannot see its effect.
  send(text) {
    const [type, size] = JSON.parse(text);
    if (type === "resize") {
      for (const key of ["width", "height"]) this.#url.searchParams.set(key, size[key]);
    }
    if (this.#socket?.readyState !== NativeWebSocket.OPEN) return;
    this.#socket.send(text);
    if (type === "ping") this.#timer ??= setTimeout(() => this.#handleClose(), SILENCE_TIMEOUT_MS);
  }

  #saveToken(tabState) {
    writeStorage("sessionStorage", SESSION_KEY, `${this.#token} ${tabState}`);
  }

  #connect() {
    this.#disconnect();
    const socket = (this.#socket = new NativeWebSocket(this.#url));
    socket.binaryType = "arraybuffer";
    socket.onopen = () => {
      const handshake = { token: this.#token, may_be_duplicate: this.#mayBeDuplicate };
      socket.send(JSON.stringify({ ...handshake, progress: readProgress() }));
      this.dispatchEvent(new Event("open"));
    };
    socket.onmessage = ({ data }) => this.#handleMessage(data);
    socket.onclose = ({ code }) => this.#handleClose(code);
    this.#timer = setTimeout(() => this.#handleClose(), SILENCE_TIMEOUT_MS);
  }

  #disconnect() {
    clearTimeout(this.#timer);
    if (!this.#socket) return;
    Object.assign(this.#socket, { onopen: null, onmessage: null, onclose: null }).close();
    this.#socket = null;
  }

  #handleMessage(data) {
    clearTimeout(this.#timer);
    this.#timer = null;
    if (typeof data !== "string") {
      this.dispatchEvent(new MessageEvent("message", { data }));
      if (document.body.dataset.state !== "connected") document.body.dataset.state = "connected";
      return;
    }
    const [type, value, status] = JSON.parse(data);
    if (type === "session") {
      [this.#token, this.#mayBeDuplicate, this.#retryCount] = [value, false, 0];
      document.body.dataset.message = status;
      this.#saveToken("open");
    } else if (type === "progress") {
      writeStorage("localStorage", PROGRESS_KEY, value);
    } else if (type === "download") {
      const href = new URL(`download/${value}`, BASE_URL);
      Object.assign(document.createElement("a"), { href, download: "" }).click();
    }
  }

  #handleClose(code) {
    this.#disconnect();
    const state = (document.body.dataset.state = STATES_BY_CLOSE_CODE[code] ?? "reconnecting");
    if (state === "ended" || state === "moved") {
      this.#token = "";
      this.#saveToken("closed");
      return;
    }
    const delay = Math.min(250 * 2 ** this.#retryCount++, MAX_RETRY_DELAY_MS);
    this.#timer = setTimeout(() => this.#connect(), delay);
    // A WebSocket does not reveal the HTTP status, which is 403 once the address has a new code.
    fetch(BASE_URL, { method: "HEAD" }).then(({ status }) => {
      if (status !== 403) return;
      this.#disconnect();
      document.body.dataset.state = "restarted";
    }, () => {});
  }
}

window.WebSocket = ResumableSocket; // textual.js constructs the socket itself
