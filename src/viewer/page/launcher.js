// Opens Perfetto, and posts it each new version of the trace.

const TICK_MS = 100;
const LOG_LINES = 50;
const REOPEN = "#reopen=/trace.json";
// Without this, each reload folds the tracks up again. Older versions of Perfetto ignore it.
const EXPAND_TRACKS = [{ id: "dev.perfetto.ExpandTracksByRegex", args: [".*"] }];

const fetchText = async (path) => (await fetch(path)).text();
const element = (id) => document.getElementById(id);

const uiAddress = new URL(await fetchText("/ui-address"), location.href);
uiAddress.hash = `!/viewer?startupCommands=${encodeURIComponent(JSON.stringify(EXPAND_TRACKS))}`;

let perfetto = null; // the window opened last
let listener = null; // the window that answered last
let lastRecipient = null; // the listener at the time of the last version
let lastTag = "";
let isPolling = false;

function log(text) {
  const line = document.createElement("li");
  line.textContent = `${new Date().toLocaleTimeString()} ${text}`;
  element("log").prepend(line);
  element("log").children[LOG_LINES]?.remove();
}

function showStatus(text, isProblem) {
  element("status").textContent = text;
  element("status").classList.toggle("problem", isProblem);
}

function openPerfetto() {
  perfetto = window.open(uiAddress);
  log(perfetto ? `Waiting for ${uiAddress.origin}` : "The pop-up was blocked. Click the button.");
}

function onMessage(event) {
  const isPerfetto = event.source === perfetto && event.origin === uiAddress.origin;
  if (isPerfetto && event.data === "PONG") listener = perfetto;
}

function send(recipient, buffer, title) {
  const url = location.origin + location.pathname + REOPEN;
  const message = { perfetto: { buffer, title, url, keepApiOpen: true } };
  log(`Sent ${buffer.byteLength.toLocaleString()} bytes to Perfetto`);
  recipient.postMessage(message, uiAddress.origin, [buffer]);
}

// The server is asked for the name each time, since it may have been restarted on another file.
async function showName() {
  const name = await fetchText("/trace-name");
  element("name").textContent = document.title = name;
  return name;
}

async function poll() {
  const recipient = listener;
  const response = await fetch("/trace.json", {
    headers: { "If-None-Match": recipient === lastRecipient ? lastTag : "" },
    cache: "no-store",
  });
  if (response.status === 304) return;

  if (response.ok) {
    const name = await showName();
    if (recipient && !recipient.closed) send(recipient, await response.arrayBuffer(), name);
    else await response.body.cancel();
    showStatus(`The trace is ready. It was written at ${await fetchText("/mtime")}.`, false);
  } else {
    showStatus(await response.text(), true);
  }
  lastRecipient = recipient;
  lastTag = response.headers.get("ETag") ?? "";
}

async function tick() {
  if (perfetto && perfetto !== listener) perfetto.postMessage("PING", "*");
  if (isPolling) return;
  isPolling = true;
  try {
    await poll();
  } catch {
    lastTag = "";
    showStatus("cutracer watch is not answering. This page goes on when it is back.", true);
  }
  isPolling = false;
}

await showName();
addEventListener("message", onMessage);
element("open").addEventListener("click", openPerfetto);
element("open").disabled = false;

// This tab is hidden behind Perfetto, where its timers would slow to once a minute. A worker's
// timers keep their pace.
const clock = new Blob([`setInterval(() => postMessage(0), ${TICK_MS})`], {
  type: "text/javascript",
});
new Worker(URL.createObjectURL(clock)).addEventListener("message", tick);

if (location.hash === REOPEN) openPerfetto();
