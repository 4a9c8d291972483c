// Keeps a second tap from acting on whatever the first one has just put under the finger.

const PAUSE_MS = 700;

const timers = new Map();

/** Nothing in `area` can be tapped, clicked or pressed until a moment has passed without a try. Typing goes on. */
export function ignoreTapsBriefly(area) {
  clearTimeout(timers.get(area));
  const allow = () => {
    timers.delete(area);
    area.removeAttribute("aria-disabled");
  };
  timers.set(area, setTimeout(allow, PAUSE_MS));
  area.setAttribute("aria-disabled", "true");
}

document.addEventListener(
  "click",
  (event) => {
    const area = [...timers.keys()].find((each) => each.contains(event.target));
    if (!area) return;
    event.preventDefault();
    event.stopPropagation();
    ignoreTapsBriefly(area);
  },
  { capture: true },
);
