// What the text fields have in common.

export function fitToText(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight + field.offsetHeight - field.clientHeight}px`;
}

/** On a phone's keyboard, Enter starts a new line. */
export function sendOnEnter(field) {
  field.addEventListener("keydown", (event) => {
    const hasKeyboard = !matchMedia("(pointer: coarse)").matches;
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing && hasKeyboard) {
      event.preventDefault();
      field.form.requestSubmit();
    }
  });
}
