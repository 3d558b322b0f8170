// Finds what a reader of the page would miss.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const few = elements => elements.slice(0, 5).map(element => element.textContent.slice(0, 60));
  const content = all(":is(header, main) :is(p, li, td, th, dd, pre, text, figcaption)").filter(e => e.textContent);
  const shown = content.filter(element => element.checkVisibility());

  const isCut = element => {
    const box = element.getBoundingClientRect();
    const frame = (element.closest(".scroll") ?? document.documentElement).getBoundingClientRect();
    return box.left < frame.left - 1 || box.right > frame.right + 1;
  };

  const touch = (a, b) => a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;
  const overlapping = all(".plot, .scale").filter(picture => picture.checkVisibility()).flatMap(picture => {
    const labels = all("text", picture);
    const boxes = labels.map(label => label.getBoundingClientRect());
    return labels.filter((_, i) => boxes.slice(0, i).some(earlier => touch(earlier, boxes[i])));
  });

  return {
    unseen: few(content.filter(element => !element.checkVisibility() && !element.closest(".bulk:not([open])"))),
    cut: few(shown.filter(isCut)),
    overlapping: few(overlapping),
    decision_end: (document.querySelector(".next") ?? document.querySelector("header")).getBoundingClientRect().bottom,
  };
})()
