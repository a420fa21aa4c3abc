// History and keyboard focus handling that Streamlit lacks. Runs once per page load.

const getSelector = (name) => `[data-testid=${name}]`;
const CONTROLS = "a[href], summary, :is(button, input, textarea):enabled:not([tabindex='-1'], [type=hidden])";
const PANELS = `${getSelector("stPopoverBody")}, ${getSelector("stSidebar")}[data-collapsed=false]`;

// Streamlit adds a history entry when it normalizes the URL, so Back would restore a partial view.
history.pushState = (state, title, url) => {
  const isSamePage = new URL(url, location).pathname === location.pathname;
  History.prototype[isSamePage ? "replaceState" : "pushState"].call(history, state, title, url);
};

const findFirstControl = (root) =>
  [...(root?.querySelectorAll(CONTROLS) ?? [])].find((control) => control.offsetParent);

// A rerun updates the DOM asynchronously, so poll until `attempt` succeeds or five seconds pass.
let pollTimer;
function pollUntil(attempt) {
  clearInterval(pollTimer);
  const deadline = Date.now() + 5000;
  pollTimer = setInterval(() => (attempt() || Date.now() > deadline) && clearInterval(pollTimer), 60);
}

function focusPanel() {
  pollUntil(() => {
    const control = findFirstControl(document.querySelector(PANELS));
    control?.focus();
    return control && control === document.activeElement;
  });
}

// A re-rendered, disabled or removed control loses the focus. Restore it, or focus the nearest control.
function restoreFocus(control) {
  const key = [...(control.closest("[class*=st-key-]")?.classList ?? [])].find((name) =>
    name.startsWith("st-key-"),
  );
  const toggleButton = document.querySelector(`${getSelector("stPopoverButton")}[aria-expanded=true]`);
  const ancestors = [];
  for (let element = control; element; element = element.parentElement) ancestors.push(element);
  let blurTime;
  pollUntil(() => {
    const active = document.activeElement;
    if (active !== document.body && !active.disabled) return (blurTime = undefined);
    blurTime ??= Date.now();
    let focusTarget = control.offsetParent && !control.disabled ? control : undefined;
    focusTarget ??= key && findFirstControl(document.getElementsByClassName(key)[0]);
    if (Date.now() - blurTime > 700) {
      focusTarget ??= ancestors.map(findFirstControl).find(Boolean);
      if (toggleButton?.isConnected && !control.isConnected) focusTarget = toggleButton;
    }
    focusTarget?.focus({ preventScroll: true });
  });
}

function closeMenu() {
  document.querySelector(`${getSelector("stSidebarCollapseButton")} button`)?.click();
  pollUntil(() => {
    const toggleButton = document.querySelector(getSelector("stExpandSidebarButton"));
    toggleButton?.focus();
    return toggleButton;
  });
}

addEventListener("pointerdown", () => clearInterval(pollTimer), true);
addEventListener("change", ({ target }) => {
  if (target.type === "file" && document.activeElement.matches(":focus-visible")) {
    restoreFocus(document.activeElement);
  }
}, true);
addEventListener("keydown", ({ key, target }) => {
  const isInMenu = target.closest(getSelector("stSidebar"));
  if (key === "Escape" && isInMenu) closeMenu();
  else if (key === "Enter" && isInMenu) setTimeout(closeMenu);
  else if (key !== "Enter" && key !== " ") return;
  else if (target.matches(`${getSelector("stPopoverButton")}[aria-expanded=false], ${getSelector("stExpandSidebarButton")}`)) focusPanel();
  else if (target.matches("button")) restoreFocus(target);
}, true);
