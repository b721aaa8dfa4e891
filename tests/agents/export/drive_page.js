// Performs `steps` on an exported page through its controls, and returns what it shows before and after each.
(page, steps) => {
  const findElement = (id) => page.getElementById(id);
  const getVisibleText = (id) => (findElement(id).checkVisibility() ? findElement(id).textContent : null);
  const readView = () => ({
    experiment: getVisibleText("experiment"),
    decision: getVisibleText("decision") ?? getVisibleText("leader"),
    risk: findElement("risk").textContent,
    cost: Number(getVisibleText("cost")),
    belief: [...page.querySelectorAll("meter")].map((meter) => [meter.parentElement.firstChild.textContent, meter.value]),
    history: [...findElement("history").children].map((item) => item.textContent),
    message: getVisibleText("message"),
    focus: page.activeElement.id,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  });
  const clickElement = (element) => {
    if (!element.checkVisibility() || element.disabled) throw new Error(`${element.outerHTML} cannot be clicked.`);
    element.click();
  };
  const performStep = ({ experiment, button, outcome, text }) => {
    if (experiment && getVisibleText("experiment") !== experiment.name) {
      findElement("other").value = experiment.index;
      findElement("other").dispatchEvent(new Event("change"));
    }
    if (text !== undefined) findElement("value").value = text;
    const form = findElement("measurement");
    clickElement(button ? findElement(button) : text === undefined ? findElement("outcomes").children[outcome] : form[1]);
    return readView();
  };
  page.defaultView.focus();
  return [readView(), ...steps.map(performStep)];
}
