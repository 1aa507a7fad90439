// Hides a page whose sign-in has ended. It is not left, since it may hold answers that are not saved yet.

const cover = document.querySelector(".cover");
const idleMilliseconds = cover?.dataset.idleMinutes * 60_000;
const title = document.title;
let usedAt = Date.now();
let usedSinceCheck = false;
let focused = null;

const isCovered = () => document.body.classList.contains("covered");

function hide() {
  if (isCovered()) return;
  focused = document.activeElement;
  document.title = cover.querySelector("h2").textContent;
  cover.showModal();
  document.body.classList.add("covered");
}

function reveal(csrf) {
  if (!isCovered()) return;
  // Signing in again changed the token.
  for (const field of document.getElementsByName("csrfmiddlewaretoken")) field.value = csrf;
  document.body.setAttribute("hx-headers", JSON.stringify({ "X-CSRFToken": csrf }));
  document.title = title;
  document.body.classList.remove("covered");
  cover.close();
  focused?.focus({ preventScroll: true });
}

async function check() {
  // Typing or scrolling keeps the sign-in alive. Marked as htmx's polling is, the check alone does not.
  const headers = usedSinceCheck ? {} : { "HX-Request": "true" };
  usedSinceCheck = false;
  try {
    const answer = await fetch(cover.dataset.check, { headers, redirect: "manual", signal: AbortSignal.timeout(30_000) });
    const { user, csrf } = answer.type === "opaqueredirect" ? {} : await answer.json();
    if (String(user) === cover.dataset.user) reveal(csrf);
    else hide();
  } catch {
    // The server is out of reach, so go by this page's own clock.
    if (Date.now() - usedAt > idleMilliseconds) hide();
  }
}

function noteUse() {
  if (isCovered()) return;
  usedAt = Date.now();
  usedSinceCheck = true;
}

if (cover) {
  for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, noteUse, { passive: true });
  addEventListener("focus", check);
  document.addEventListener("visibilitychange", check);
  // Otherwise a search or a progress bar would be filled with the sign-in page.
  document.addEventListener("htmx:beforeSwap", ({ detail }) => {
    if (!detail.xhr.responseURL.startsWith(cover.querySelector("a").href)) return;
    detail.shouldSwap = false;
    hide();
  });
  // Escape closes any dialog.
  cover.addEventListener("close", () => isCovered() && cover.showModal());
  setInterval(check, Math.min(60_000, idleMilliseconds / 4));
}
