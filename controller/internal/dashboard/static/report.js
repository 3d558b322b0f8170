// Keeps the frame that holds a report as tall as its content, and at the latest edition.

import { patch } from "./patch.js";

// The report of a running experiment costs an analysis, so a page rests this many times as long as the last one took.
const restFactor = 5;

// The page has a title and margins of its own.
const framedStyle = `
  .masthead { display: none; }
  .sheet { padding: min(1.25rem, 3vw); }`;

let followed = null;
let shownEdition = "";
let busyUntil = 0;

export function followReport() {
  const frame = document.querySelector("#report iframe");
  if (frame && frame !== followed) {
    followed = frame;
    shownEdition = frame.dataset.edition;
    frame.addEventListener("load", () => fit(frame));
    fit(frame);
  } else if (frame && frame.dataset.edition !== shownEdition && performance.now() > busyUntil) {
    renew(frame);
  }
}

function fit(frame) {
  const root = frame.contentDocument?.documentElement;
  if (root && frame.contentDocument.URL !== "about:blank") {
    const style = new frame.contentWindow.CSSStyleSheet();
    style.replaceSync(framedStyle);
    frame.contentDocument.adoptedStyleSheets = [style];
    const resize = () => (frame.style.height = `${Math.ceil(root.getBoundingClientRect().height)}px`);
    new frame.contentWindow.ResizeObserver(resize).observe(root);
  }
}

// The new edition is loaded in a frame of its own, where it has its own policy and its script has run.
async function renew(frame) {
  const edition = frame.dataset.edition;
  const began = performance.now();
  busyUntil = Infinity;
  const loader = Object.assign(document.createElement("iframe"), { src: frame.src, style: "display: none" });
  await new Promise((loaded) => {
    loader.addEventListener("load", loaded);
    document.body.append(loader);
  });
  if (isReport(loader.contentDocument)) {
    shownEdition = edition;
    if (isReport(frame.contentDocument)) {
      patch(frame.contentDocument.body, loader.contentDocument.body);
      // The patch has undone what the report's filters hid.
      frame.contentDocument.querySelectorAll("input").forEach((filter) => filter.dispatchEvent(new Event("input")));
    } else {
      frame.src = loader.src;
    }
  }
  loader.remove();
  busyUntil = performance.now() + restFactor * (performance.now() - began);
}

// An error is sent as plain text.
function isReport(content) {
  return content?.contentType === "text/html" && content.URL !== "about:blank" && content.readyState === "complete";
}
