// Fits textual-serve's terminal to the window, and passes browser shortcuts through.

const CELL_SIZE = { width: 0.61, height: 1.21 }; // in em
const MAX_PASTE_LENGTH = 1000000;
const MIN_READABLE_FONT_SIZE = 13; // in pixels
const terminal = document.querySelector(".textual-terminal");

function computeFittingFontSize(columns, lines) {
  const sizeForWidth = (innerWidth - 16) / columns / CELL_SIZE.width;
  return Math.floor(Math.min(sizeForWidth, innerHeight / lines / CELL_SIZE.height));
}

function chooseFontSize() {
  const requestedSize = parseInt(new URLSearchParams(location.search).get("fontsize"));
  const maxSize = computeFittingFontSize(80, 24);
  if (requestedSize) return Math.min(Math.max(requestedSize, 6), 96);
  if (terminal.dataset.present === "true") return maxSize;
  return Math.min(maxSize, Math.max(computeFittingFontSize(140, 45), 15));
}

// A phone held sideways is as wide as a small window, but lacks a keyboard.
function isScreenNarrow() {
  const isPhone = matchMedia("(pointer: coarse)").matches && Math.min(innerWidth, innerHeight) < 600;
  return isPhone || computeFittingFontSize(80, 1) < MIN_READABLE_FONT_SIZE;
}

// No session starts while the site is offered, so a phone takes no slot.
async function offerSite() {
  document.body.dataset.state = "narrow";
  await new Promise((resolve) => (document.querySelector("#use-terminal").onclick = resolve));
  document.body.dataset.state = "starting";
}

// The terminal measures its font only once, so the fonts must load before it connects.
const connectTerminal = window.onload;
window.onload = async (event) => {
  const hasSession = readStorage("sessionStorage", SESSION_KEY).split(" ")[0] !== "";
  if (isScreenNarrow() && !hasSession) await offerSite();
  await Promise.allSettled([...document.fonts].map((face) => face.load()));
  terminal.dataset.fontSize = chooseFontSize();
  terminal.dataset.sessionWebsocketUrl = new URL("ws", location.href.replace("http", "ws"));
  connectTerminal(event);
};

// Focus the terminal once the app has sent its first output.
new MutationObserver(() => {
  if (document.body.dataset.state === "connected") terminal.querySelector("textarea").focus();
}).observe(document.body, { attributeFilter: ["data-state"] });

// Leave the paste, zoom and full-screen shortcuts to the browser.
addEventListener("keydown", (event) => {
  const isBrowserShortcut = event.ctrlKey && !event.altKey && "v+=-0".includes(event.key.toLowerCase());
  if (isBrowserShortcut || event.key === "F11") event.stopPropagation();
}, true);

addEventListener("paste", (event) => {
  if (event.clipboardData.getData("text").length <= MAX_PASTE_LENGTH) return;
  event.stopPropagation();
  event.preventDefault();
  alert("That is over the limit of a million characters. Copy fewer rows.");
}, true);

for (const type of ["keydown", "pointerdown"]) {
  addEventListener(type, () => delete document.body.dataset.message, true);
}
