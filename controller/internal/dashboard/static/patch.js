// Makes a part of a page equal to a newer copy of it. Only what differs is touched, and so the browser keeps the
// reader's scroll, focus and selection.

export function patch(node, newer) {
  if (node.isEqualNode(newer) || node.nodeName === "FORM") {
    return;
  }
  if (node.nodeType === Node.ELEMENT_NODE) {
    patchAttributes(node, newer);
    patchChildren(node, newer);
  } else if (!isSelected(node)) {
    node.data = newer.data;
  }
}

export function isSelected(node) {
  const selection = node.ownerDocument.getSelection();
  return selection.type === "Range" && selection.getRangeAt(0).intersectsNode(node);
}

// These attributes are not the server's to change: the reader folds a section, and a frame is fitted to its content.
const ownAttribute = { DETAILS: "open", IFRAME: "style" };

function patchAttributes(element, newer) {
  for (const name of new Set([...element.getAttributeNames(), ...newer.getAttributeNames()])) {
    const value = newer.getAttribute(name);
    if (name === ownAttribute[element.nodeName] || value === element.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      element.removeAttribute(name);
    } else {
      element.setAttribute(name, value);
    }
  }
}

function patchChildren(parent, newer) {
  const wanted = [...newer.childNodes];
  const wantedIDs = new Set(wanted.map((node) => node.id));
  const byID = new Map();
  for (const child of [...parent.children].filter((child) => child.id)) {
    if (wantedIDs.has(child.id)) {
      byID.set(child.id, child);
    } else {
      child.remove();
    }
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    const kept = node.id ? byID.get(node.id) : twinOf(node, next);
    byID.delete(node.id);
    if (!kept) {
      parent.insertBefore(node, next);
      continue;
    }
    next = removeUntil(next, (passed) => passed === kept || passed.id);
    if (next === kept) {
      next = kept.nextSibling;
    } else {
      parent.insertBefore(kept, next);
    }
    patch(kept, node);
  }
  removeUntil(next, () => false);
}

// An element without an id is taken for the next of its kind, and text only for text that stands in its place.
function twinOf(node, first) {
  for (let candidate = first; candidate && !candidate.id; candidate = candidate.nextSibling) {
    if (candidate.nodeName === node.nodeName) {
      return candidate;
    }
    if (node.nodeType !== Node.ELEMENT_NODE) {
      break;
    }
  }
  return null;
}

function removeUntil(first, isEnd) {
  let node = first;
  while (node && !isEnd(node)) {
    const passed = node;
    node = node.nextSibling;
    passed.remove();
  }
  return node;
}
