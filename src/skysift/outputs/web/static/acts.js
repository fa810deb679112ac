// What a person can do, the forms for it, and the message that says whether it worked.

import { post } from "./api.js";
import { button, byId, html } from "./dom.js";

const TOAST_MS = 12000;
const SNOOZES = { 15: "15 minutes", 5: "5 minutes", 30: "30 minutes", 60: "1 hour", 240: "4 hours" };
const EXPLANATIONS = {
  fixed: "It will stop alerting for good. Anything new, louder or moving on its channel will still alert.",
  ours: "It will count as cooperative until this flight ends, and for an hour at most.",
  snooze: "Its alert will stay in view, and be silent. It sounds again when the time is up, or if it gets worse.",
};
const TITLES = { fixed: "Mark as fixed", ours: "Mark as ours", snooze: "Snooze" };

let outcomes = [];
export const setOutcomes = (choices) => (outcomes = choices);

const nameField = byId("name");
nameField.value = localStorage.getItem("name") ?? "";
nameField.oninput = () => localStorage.setItem("name", nameField.value);

let toastTimer;
// A failure stays until it is closed, or until something else has been done.
export function toast(text, { isFailure = false, more } = {}) {
  const element = byId("toast");
  element.className = isFailure ? "failure" : "";
  element.replaceChildren(html("span", {}, text), more ?? "", button("Close", "closeToast"));
  element.hidden = false;
  clearTimeout(toastTimer);
  if (!isFailure) toastTimer = setTimeout(acts.closeToast, TOAST_MS);
}

async function send(path, values, failure) {
  try {
    await post(`api/${path}`, { by: nameField.value, ...values });
    document.dispatchEvent(new Event("acted"));
    return true;
  } catch ({ message }) {
    toast(`${failure}. ${message}`, { isFailure: true });
    return false;
  }
}

const field = (label, control) => html("label", {}, label, control);
const choice = (name, pairs, chosen) =>
  html("select", { name }, ...pairs.map(([value, text]) => html("option", { value, ...(value === chosen && { selected: "" }) }, text)));

// It is not modal, so that a new alert can be read and acknowledged while someone is typing.
function ask(title, explanation, controls, verb, submit) {
  const sheet = byId("sheet");
  const name = html("input", { name: "by", maxlength: 100, autocomplete: "name", value: nameField.value });
  const [save, cancel] = [html("button", { class: "main" }, verb), html("button", { type: "button" }, "Cancel")];
  const heading = html("h2", { id: "sheet-title" }, title);
  const form = html("form", {}, heading, explanation && html("p", {}, explanation), field("Your name", name), ...controls, html("div", { class: "bar" }, cancel, save));
  cancel.onclick = () => sheet.close();
  form.onkeydown = ({ key }) => key === "Escape" && sheet.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    nameField.value = name.value;
    nameField.oninput();
    save.disabled = true;
    if (await submit(Object.fromEntries(new FormData(form)))) sheet.close(); // what was typed stays if it failed
    save.disabled = false;
  };
  acts.closeToast();
  sheet.replaceChildren(form);
  sheet.show();
}

const done = (isDone, text) => (isDone && toast(text), isDone);
const labelField = () => field("What it is", html("input", { name: "note", maxlength: 100, placeholder: "such as: CCTV at gate 4" }));

export const acts = {
  closeToast: () => (byId("toast").hidden = true),

  async acknowledge({ id, edition, what }) {
    if (await send("acknowledge", { id, edition }, "Not acknowledged")) {
      toast(`Acknowledged: ${what}`, { more: button("Add a note or outcome", "note", { id, edition, what }) });
    }
  },

  acknowledgeEnded: async ({ ids }) => done(await send("acknowledge", { ids, edition: "ended" }, "Not acknowledged"), "Acknowledged"),

  note({ id, edition, what, outcome, is_kept }) {
    const controls = [
      field("Note", html("textarea", { name: "note", rows: 3, maxlength: 4000 })),
      field("Outcome", choice("outcome", [["", outcome ? "As before" : "Not known yet"], ...outcomes.map((one) => [one, one])])),
      !is_kept && html("label", { class: "tick" }, html("input", { name: "keep", type: "checkbox" }), "Keep it from erasure"),
    ];
    ask(what, outcome && `Its outcome is now: ${outcome}.`, controls, "Save", async (typed) => {
      const values = { id, edition, note: typed.note, outcome: typed.outcome || null, keep: typed.keep ? true : null };
      return done(await send("acknowledge", values, "Not saved"), "Saved");
    });
  },

  keep: async ({ id }) => done(await send("keep", { id, keep: true }, "Not kept"), "It is kept from erasure"),

  release({ id, what }) {
    const explanation = "Its identity, path, notes and clip will be erased when they are old enough, and no sooner than tomorrow.";
    ask(`Release ${what}`, explanation, [], "Release", async () => done(await send("keep", { id, keep: false }, "Not released"), "Released"));
  },

  mark({ id, kind, what }) {
    const lengths = Object.entries(SNOOZES);
    const controls = [kind === "snooze" ? field("For", choice("minutes", lengths, "15")) : kind === "fixed" && labelField()];
    ask(`${TITLES[kind]}: ${what}`, EXPLANATIONS[kind], controls, TITLES[kind], async ({ note = "", minutes }) => {
      const values = { id, kind, note, minutes: minutes ? Number(minutes) : null };
      return done(await send("mark", values, "Not marked"), "Done. You can undo it under Marks");
    });
  },

  accept({ id, what }) {
    ask(`${TITLES.fixed}: ${what}`, EXPLANATIONS.fixed, [labelField()], TITLES.fixed, async ({ note }) =>
      done(await send("proposal", { id, kind: "fixed", note }, "Not marked"), "Marked as fixed"),
    );
  },

  dismiss: async ({ id }) => done(await send("proposal", { id, kind: "dismiss" }, "Not dismissed"), "It will not be proposed again"),
  undo: async ({ id }) => done(await send("undo", { id }, "Not undone"), "Undone"),
};

document.addEventListener("click", ({ target }) => {
  const { act, values } = target.closest("[data-act]")?.dataset ?? {};
  if (act) acts[act](JSON.parse(values));
});
