// What the page keeps across reloads. Unlike a cookie, it is for this origin alone, and no other port can read it.

/** Has what the browser refused to store, until the page is closed. */
const unstored = new Map();

/** Gives what was remembered under this name, or null. */
export function recall(name) {
  if (unstored.has(name)) return unstored.get(name);
  try {
    return JSON.parse(localStorage.getItem(`supervise.${name}`));
  } catch {
    return null;
  }
}

export function remember(name, value) {
  try {
    localStorage.setItem(`supervise.${name}`, JSON.stringify(value));
    unstored.delete(name);
  } catch {
    unstored.set(name, value);
  }
}
