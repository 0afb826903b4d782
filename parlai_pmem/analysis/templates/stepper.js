// Shows one dialog at a time. Without scripts, the page shows them all.
const stepper = document.getElementById("stepper");
const [previous, picker, next] = stepper.children;
const dialogs = [...document.querySelectorAll("#dialogs article")];

function show(index) {
  picker.selectedIndex = index;
  dialogs.forEach((dialog, at) => (dialog.hidden = at !== index));
  const pressed = document.activeElement;
  previous.disabled = index === 0;
  next.disabled = index === dialogs.length - 1;
  if (pressed.disabled) picker.focus(); // or the keyboard would lose its place
}

function step(index) {
  show(index);
  history.replaceState(null, "", `#${picker.value}`);
  if (dialogs[index].getBoundingClientRect().top < 0) dialogs[index].scrollIntoView();
}

function followLink() {
  const target = document.getElementById(location.hash.slice(1));
  const index = dialogs.indexOf(target?.closest("article"));
  if (index < 0) return;
  show(index);
  if (target.matches("li")) target.querySelector("details")?.setAttribute("open", "");
  target.scrollIntoView();
  target.querySelector("summary")?.focus({ preventScroll: true });
}

previous.onclick = () => step(picker.selectedIndex - 1);
next.onclick = () => step(picker.selectedIndex + 1);
picker.onchange = () => step(picker.selectedIndex);
window.onhashchange = followLink;
stepper.hidden = false;
show(0);
followLink();
