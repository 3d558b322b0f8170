// Keeps a page up to date, and says so when it cannot.

import { isSelected, patch } from "./patch.js";
import { followReport } from "./report.js";

const pauseMs = 2000;
const patienceMs = 20000;

const main = document.querySelector("main");
const terminal = () => document.getElementById("terminal");

const isAtEnd = (log) => log.scrollHeight - log.scrollTop - log.clientHeight < 8;
const isBeingRead = (log) => log.closest("details").open && (!isAtEnd(log) || isSelected(log));

function scrollLogToEnd() {
  terminal()?.scrollTo(0, terminal().scrollHeight);
}

// Lines wrap anew when the window changes, which would take a log away from its end.
function holdLogAtEnd() {
  let wasAtEnd = true;
  main.addEventListener("scroll", () => (wasAtEnd = !terminal() || isAtEnd(terminal())), { capture: true });
  main.addEventListener("toggle", scrollLogToEnd, { capture: true });
  addEventListener("resize", () => wasAtEnd && scrollLogToEnd());
  scrollLogToEnd();
}

// A log that is being read stays, though the next launch has begun.
function currentAddress() {
  const log = terminal();
  return (log && isBeingRead(log) ? log.dataset.page : location.pathname) + location.search;
}

const troubles = {
  401: "You are signed out. Reload the page to sign in.",
  404: "What this page shows has been deleted.",
};

// update returns what went wrong, if anything.
async function update() {
  const request = { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(patienceMs) };
  const response = await fetch(location.origin + currentAddress(), request);
  if (!response.ok) {
    return troubles[response.status] ?? "This page is out of date. Reload it to see why.";
  }
  const newer = new DOMParser().parseFromString(await response.text(), "text/html");
  const following = !terminal() || !isBeingRead(terminal());
  patch(main, newer.querySelector("main"));
  if (following) {
    scrollLogToEnd();
  }
  followReport();
  return "";
}

function say(trouble) {
  const notice = document.getElementById("connection");
  if (notice.textContent !== trouble) {
    notice.textContent = trouble;
    notice.hidden = !trouble;
  }
}

async function keepUpdating() {
  if (!document.hidden) {
    say(await update().catch(() => "The controller does not answer, so this page is out of date. Still trying."));
  }
  setTimeout(keepUpdating, pauseMs);
}

holdLogAtEnd();
followReport();
setTimeout(keepUpdating, pauseMs);
