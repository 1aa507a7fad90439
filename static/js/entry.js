// Keying in a paper form, and keeping what was typed when the sign-in has expired.

const fill = (text, values) => text.replace(/\{(\w+)\}/g, (_, name) => values[name]);
const chosen = (question) => question.querySelector("input:checked");

function focusOn(question) {
  (chosen(question) ?? question.querySelector("input")).focus({ preventScroll: true });
  question.scrollIntoView({ block: "nearest" });
}

function openNext(instrument) {
  const next = instrument.nextElementSibling;
  if (!next.matches(".instrument")) return;
  next.open = true;
  if (next.querySelector(".question")) focusOn(next.querySelector(".question"));
  else next.querySelector(".field-row :is(input, select)").focus();
}

// In words and beside the button, because keying scrolls the date out of sight and browsers differ on day and month.
function showDay(form) {
  const day = form.elements.taken_on.valueAsDate;
  const words = day?.toLocaleDateString(document.documentElement.lang, { dateStyle: "medium", timeZone: "UTC" });
  form.querySelector(".whose time").textContent = words ? `· ${words}` : "";
}

function announce(form, instrument, text) {
  instrument.querySelector("output").value = text;
  form.querySelector(".tally").textContent = text && `${instrument.querySelector("h2").textContent}: ${text}`;
}

// A plain sum: prorating and bands are the server's.
function tally(form, instrument) {
  const questions = [...instrument.querySelectorAll("[data-counts]")];
  const values = questions.map((question) => chosen(question)?.value).filter(Boolean).map(Number);
  const counts = { sum: values.reduce((sum, value) => sum + value, 0), answered: values.length, items: questions.length };
  announce(form, instrument, values.length ? fill(form.dataset.tally, counts) : "");
}

// The last item, once keyed in: a key too many must neither change it nor answer the next questionnaire.
let finished = null;
// The item at which a wrong key was pressed. Going on would put every later digit on the wrong item, so keying stops.
let mistyped = null;

function resume(form) {
  if (mistyped) tally(form, mistyped.closest(".instrument"));
  mistyped?.classList.remove("danger");
  finished = mistyped = null;
}

function onKey(event) {
  const question = event.target.closest(".question");
  if (!question || event.ctrlKey || event.metaKey || event.altKey) return;
  const form = event.currentTarget;
  const instrument = question.closest(".instrument");
  const questions = [...instrument.querySelectorAll(".question")];
  const position = questions.indexOf(question);
  if (event.key === "Backspace") {
    if (finished !== question && mistyped !== question) focusOn(questions[Math.max(position - 1, 0)]);
    resume(form);
  } else if (mistyped === question) {
    if (event.key.length > 1 && event.key !== "Enter") return;
  } else if (event.key === "+") {
    openNext(instrument);
  } else if (event.key.length === 1) {
    event.preventDefault();
    if (finished === question || event.repeat) return;
    const answer = [...question.querySelectorAll("input")].find(({ value }) => value === event.key.trim());
    if (!answer) {
      mistyped = question;
      question.classList.add("danger");
      return announce(form, instrument, fill(form.dataset.noSuch, { key: event.key }));
    }
    answer.checked = true;
    tally(form, instrument);
    focusOn(questions[position + 1] ?? question);
    finished = questions[position + 1] ? null : question;
  } else {
    return;
  }
  event.preventDefault();
}

for (const form of document.querySelectorAll("form.visit")) {
  form.addEventListener("keydown", onKey);
  for (const type of ["focusin", "change"]) form.addEventListener(type, () => resume(form));
  form.addEventListener("change", ({ target }) => target.closest(".question") && tally(form, target.closest(".instrument")));
  form.elements.taken_on.addEventListener("input", () => showDay(form));
  showDay(form);
  [...form.querySelectorAll(".instrument")].reverse().forEach((instrument) => tally(form, instrument));
  if (!form.querySelector(".error-summary, [name=stored]")) focusOn(form.querySelector(".question"));
}

for (const notice of document.querySelectorAll("[data-session]")) {
  const form = notice.closest("form");
  let checking = false;
  let signedIn = false;
  form.addEventListener("submit", async (event) => {
    if (signedIn) return (signedIn = false);
    event.preventDefault();
    if (checking) return;
    checking = true;
    try {
      const { csrf } = await (await fetch(notice.dataset.session, { redirect: "error" })).json();
      // Signing in again changes the token. Otherwise it must stay: the server knows a form sent twice by it.
      if (!notice.hidden || form.dataset.renewed !== "yes") form.elements.csrfmiddlewaretoken.value = csrf;
      form.dataset.renewed = "yes";
      signedIn = true;
      form.requestSubmit(event.submitter);
    } catch {
      notice.hidden = false;
      notice.focus();
    } finally {
      checking = false;
    }
  });
}
