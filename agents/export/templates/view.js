// The user interface. Names only ever become text nodes.

const MAX_BELIEF_ROWS = 8;
const elements = Object.fromEntries([...document.querySelectorAll("[id]")].map((element) => [element.id, element]));
const snapshots = [INITIAL_SNAPSHOT];
let recommended = null;
let selected = null; // the experiment in the prompt, or null while the decision is shown

const formatNumber = (value) => String(Number(value.toPrecision(6)));

// Only exactly 0 and 1 are shown as 0.0% and 100.0%.
function formatPercent(probability) {
  if (probability > 0 && probability < 0.001) return "<0.1%";
  return probability > 0.999 && probability < 1 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const createName = (name) => createElement("bdi", {}, name);

// Appends the result of `update(current snapshot)`, unless it refuses the input.
function applyUpdate(update) {
  try {
    snapshots.push(update(snapshots.at(-1)));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    elements.message.textContent = error.message;
    return;
  }
  startTurn();
}

const recordOutcome = (outcome, text) => applyUpdate((snapshot) => observeOutcome(snapshot, selected, outcome, text));

function startTurn() {
  const snapshot = snapshots.at(-1);
  selected = recommended = recommendExperiment(snapshot);
  renderPrompt(snapshot);
  renderOptions(snapshot);
  renderBelief(snapshot);
  renderHistory(snapshot);
  elements.undo.disabled = snapshots.length === 1;
  elements.restart.disabled = snapshot === INITIAL_SNAPSHOT;
  (selected === null ? elements.decision : elements.experiment).focus();
}

function renderPrompt(snapshot) {
  const { decision, error, risk } = getVerdict(snapshot.state);
  const isNeverBest = objective.losses && error > 1 - 1e-9; // such as a referral
  const errorText = isNeverBest ? "" : `Error probability ${formatPercent(error)}. `;
  elements.decision.replaceChildren(createName(objective.decisions[decision]));
  elements.leader.replaceChildren(createName(objective.decisions[decision]));
  elements.risk.textContent = `${errorText}Expected loss ${Number(risk.toPrecision(4))}.`;
  elements.message.textContent = "";
  elements.verdict.hidden = selected !== null;
  elements.prompt.hidden = elements.stop.hidden = elements.leader.parentElement.hidden = selected === null;
  if (selected === null) return;
  const { name, labels, cuts, is_idle: isIdle } = experiments[selected];
  const cost = formatNumber(getCost(snapshot.state, selected));
  const source = model.known.includes(selected) ? "known beforehand" : selected === recommended ? "recommended" : "your choice";
  elements.status.textContent = `Step ${snapshot.history.length + 1} · ${source} · cost ${cost}`;
  elements.experiment.replaceChildren(createName(isIdle ? "Measure nothing at this step" : name));
  const createButton = (label, outcome) =>
    createElement("button", { type: "button", onclick: () => recordOutcome(outcome, label) }, createName(label));
  elements.outcomes.replaceChildren(...(isIdle ? [createButton("next step", null)] : labels.map(createButton)));
  elements.measurement.hidden = isIdle || (labels.length > 0 && !cuts.length);
  elements.value.value = "";
  elements.value.inputMode = cuts[0] > 0 && !labels[0].endsWith("%") ? "decimal" : "text"; // a keypad may lack - and %
  elements.missing.hidden = elements.skip.hidden = isIdle;
}

function renderOptions(snapshot) {
  const options = experiments.flatMap(({ name }, experiment) => {
    if (hasFinalResult(snapshot, experiment)) return [];
    const note = experiment === recommended ? ", recommended" : isSkipped(snapshot, experiment) ? ", skipped" : "";
    return new Option(`\u2068${name}\u2069 (cost ${formatNumber(getCost(snapshot.state, experiment))}${note})`, experiment);
  });
  elements.other.replaceChildren(new Option("Choose a test…", ""), ...options);
  elements.other.parentElement.hidden = isDone(snapshot) || !options.length;
}

function renderBelief({ state }) {
  const rows = getMarginals(state)
    .map((probability, index) => ({ probability, name: classes[index] }))
    .sort((first, second) => second.probability - first.probability)
    .map(({ probability, name }) => {
      const meter = createElement("meter", { value: probability, ariaHidden: "true" });
      return createElement("li", {}, createName(name), createElement("span", {}, formatPercent(probability)), meter);
    });
  elements.belief.replaceChildren(...rows.slice(0, MAX_BELIEF_ROWS));
  elements.unlikely.replaceChildren(...rows.slice(MAX_BELIEF_ROWS));
  elements.unlikely.parentElement.hidden = rows.length <= MAX_BELIEF_ROWS;
}

function renderHistory({ history }) {
  const rows = history.map(({ experiment, description, cost }) =>
    createElement("li", {}, createName(experiments[experiment].name), ": ", createName(description), ` (cost ${formatNumber(cost)})`),
  );
  elements.history.replaceChildren(...rows);
  elements.history.parentElement.hidden = !rows.length;
  elements.cost.textContent = formatNumber(sum(history.map(({ cost }) => cost)));
}

elements.measurement.onsubmit = (event) => {
  event.preventDefault();
  const text = elements.value.value.trim();
  applyUpdate((snapshot) => {
    const outcome = parseMeasurement(selected, text);
    const range = experiments[selected].outcomes[outcome];
    return observeOutcome(snapshot, selected, outcome, range ? `${text} → ${range}` : text);
  });
};
elements.other.onchange = () => {
  selected = elements.other.value ? Number(elements.other.value) : recommended;
  renderPrompt(snapshots.at(-1));
};
elements.missing.onclick = () => recordOutcome(null, "no result");
elements.skip.onclick = () => applyUpdate((snapshot) => skipExperiment(snapshot, selected));
elements.stop.onclick = () => applyUpdate((snapshot) => ({ ...snapshot, isStopped: true }));
elements.restart.onclick = () => applyUpdate(() => INITIAL_SNAPSHOT);
elements.undo.onclick = () => {
  snapshots.pop();
  startTurn();
};
startTurn();
