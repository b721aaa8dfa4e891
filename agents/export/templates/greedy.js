// The one-step rules: ahtenv_agents.baselines.greedy and .value, and the myopic rule of tracking.

const TINY = 2.2250738585072014e-308;
const branches = model.log_branches.map((rows) => rows.map((row) => row.map(Math.exp))); // [experiment][outcome][i]
const outcomeEntropies = branches.map((rows) => model.prior.map((_, i) => computeEntropy(rows.map((row) => row[i]))));

// The mutual information of an outcome with the class among `masks`, and with the hypothesis.
function computeClassInformation({ belief }, experiment, masks) {
  const getOutcomeEntropy = (weights) => computeEntropy(branches[experiment].map((row) => dot(weights, row)));
  const conditionalEntropies = masks.map((mask) => {
    const mass = dot(belief, mask);
    return mass * getOutcomeEntropy(belief.map((p, i) => (p * mask[i]) / (mass + 1e-300)));
  });
  const entropy = getOutcomeEntropy(belief);
  return [sum(conditionalEntropies), dot(belief, outcomeEntropies[experiment])].map((rest) => Math.max(entropy - rest, 0));
}

// Outside mixtures, both terms are relative to the leader's entropy, which keeps the precision as the error tends to 0.
function computeJS(state, experiment) {
  if (model.class_masks) return computeClassInformation(state, experiment, model.class_masks)[0];
  const { rivals, leader, error } = state;
  const entropies = outcomeEntropies[experiment];
  const terms = branches[experiment].map((row) => {
    const p = row[leader];
    const change = error * (dot(rivals, row) - p);
    return change * Math.log(Math.max(p + change, TINY)) + p * Math.log1p(Math.max(change / Math.max(p, TINY), TINY - 1));
  });
  return Math.max(-error * dot(rivals, entropies.map((entropy) => entropy - entropies[leader])) - sum(terms), 0);
}

function computeDecisionJS(state, experiment) {
  if (!objective.classes) return computeJS(state, experiment);
  const [aboutDecision, aboutHypothesis] = computeClassInformation(state, experiment, objective.classes);
  return aboutDecision + objective.js_weight * aboutHypothesis;
}

// The fraction of the avoidable loss that `experiment` is estimated to save.
function estimateSavedFraction(state, experiment) {
  if (!objective.classes) return computeJS(state, experiment) / Math.max(computeEntropy(getMarginals(state)), 1e-12);
  const [aboutDecision, aboutHypothesis] = computeClassInformation(state, experiment, objective.classes);
  const entropy = computeEntropy(objective.classes.map((mask) => dot(state.belief, mask)));
  const [low, high] = objective.interaction_range;
  const interaction = Math.min(Math.max(aboutHypothesis - aboutDecision, low), high) - low;
  return aboutDecision / Math.max(entropy, 1e-12) + objective.interaction_weight * interaction;
}

// Whether bounds prove that no outcomes of the remaining experiments can change the decision.
function isDecisionFixed(state) {
  if (!model.evidence_bounds || model.once.length < experiments.length) return false;
  const remaining = experiments.map((_, experiment) => Number(!isUsed(state, experiment)));
  const logBounds = model.evidence_bounds.map((bounds) => bounds.map((row, i) => state.logBelief[i] + dot(remaining, row)));
  const shift = findMaximum(logBounds[1]);
  return isDominant(getVerdict(state).decision, ...logBounds.map((bounds) => bounds.map((z) => Math.exp(z - shift))));
}

function computeValueRates(state) {
  const regret = hasStopAction && isDecisionFixed(state) ? 0 : computeRegret(state);
  return experiments.map((_, k) => (regret * estimateSavedFraction(state, k)) / (getCost(state, k) || objective.unit / 100));
}

function computeEJS({ belief, rivals, leader }, experiment) {
  const terms = belief.map((p, i) => {
    if (i !== leader && p <= 1e-20) return 0;
    const others = i === leader ? rivals : belief.map((q, j) => (j === i ? 0 : q / (1 - p)));
    return sum(branches[experiment].map((row) => row[i] * Math.log(Math.max(dot(others, row), TINY))));
  });
  return Math.max(-dot(belief, outcomeEntropies[experiment]) - dot(belief, terms), 0);
}

// The score of each action in `state`. The last is that of stopping, which wins unless an experiment exceeds it.
function computeGreedyScores(state) {
  if (rule.name === "voi") return [...computeValueRates(state), hasStopAction ? rule.price / (1 - 1e-9) : -Infinity];
  const forecast = predictState(state);
  const costs = experiments.map((_, experiment) => getCost(state, experiment, rule.switch_weight));
  if (rule.name === "myopic") {
    const getScore = (cost, experiment) => -averageSuccessors(forecast, experiment, computeRisk) - objective.energy_weight * cost;
    return [...costs.map(getScore), -Infinity];
  }
  const computeInformation = { js: computeJS, "decision-js": computeDecisionJS, ejs: computeEJS }[rule.name];
  const scores = getPositiveCosts(costs).map((cost, experiment) => computeInformation(forecast, experiment) / cost);
  const shouldStop = hasStopAction && computeRegret(state) <= rule.stopping_risk * (1 + 1e-9);
  return [...scores, shouldStop ? Infinity : -Infinity];
}
