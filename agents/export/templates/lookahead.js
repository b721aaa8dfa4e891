// A trained `dqn` run: ahtenv_agents.runs.lookahead, with the features of the models and the objectives.

const squashValue = (x) => (2 * x) / (6 + Math.abs(x));

function getBeliefFeatures({ belief, logBelief, rivals, leader, logOdds }) {
  const entropy = computeEntropy(belief);
  const doubled = belief.map((p) => 2 * p);
  const squareSum = dot(belief, belief);
  if (model.log_transition && !model.class_masks) {
    return [...doubled, ...belief.map((p) => 6 * p * (1 - p)), 2 * entropy, 4 * (1 - squareSum), 4 * (1 - findMaximum(belief))];
  }
  const clippedLogOdds = Math.min(logOdds, 1e9);
  const odds = belief.map((p, i) => (i === leader ? 0 : p / (1 - p)));
  const oddsSum = sum(odds);
  return [
    ...doubled,
    ...belief.map((p) => 2 * Math.sqrt(p)),
    ...belief.map((p, i) => 2 * (belief[leader] * rivals[i] + p * (oddsSum - odds[i]))),
    ...logBelief.map((z) => squashValue(Math.max(z, -1e9) - logBelief[leader] + clippedLogOdds)),
    entropy,
    2 * squareSum - 1,
    squashValue(clippedLogOdds),
  ];
}

function getMixtureFeatures(state) {
  const marginals = getMarginals(state);
  const entropy = computeEntropy(marginals) + 1e-9;
  const isAllOnce = state.used.length === experiments.length;
  const fractions = experiments.map((_, k) => (isAllOnce && state.used[k] ? 0 : computeJS(state, k) / entropy));
  const meanCost = sum(model.costs) / experiments.length || 1;
  const bestRate = findMaximum(fractions.map((fraction, k) => fraction / Math.max(model.costs[k] / meanCost, 0.01)));
  const classFeatures = getBeliefFeatures(makeState(marginals.map(Math.log), state));
  return [...classFeatures, ...fractions.map((fraction) => 3 * Math.sqrt(fraction)), Math.log(bestRate + 1e-3) / 2 + 1];
}

function getObjectiveFeatures(state) {
  const stepsLeft = objective.horizon - state.step;
  const timeFeatures = [2, 12].map((scale) => (2 * scale) / (scale + stepsLeft));
  if (objective.kind === "Tracking") return timeFeatures;
  if (objective.kind === "Confidence") return [(2 * stepsLeft) / objective.horizon - 1, ...timeFeatures];
  const { error, risk } = getVerdict(state);
  const minCost = model.costs.some(Boolean) ? findMinimum(getPositiveCosts(model.costs)) : rule.risk_unit;
  const logRisk = Math.log1p(risk / minCost);
  const features = [(4 * logRisk) / Math.log(Math.E + objective.scale / minCost) - 2, 2 * Math.exp(-logRisk / 2), ...timeFeatures];
  if (hasStopAction) return features;
  const distance = Math.log(Math.max(error, objective.max_error) / objective.max_error);
  return [...features, (4 * distance) / Math.log(Math.E + 1 / objective.max_error) - 2, 2 * Math.exp(-distance)];
}

function evaluateNetwork(features) {
  const applyLayer = (x, { weights, biases }, depth) => {
    const inputs = depth ? x.map((value) => value / (1 + Math.exp(-value))) : x;
    return weights.map((row, i) => dot(row, inputs) + biases[i]);
  };
  return rule.layers.reduce(applyLayer, features)[0];
}

function computeContinuation(state) {
  const flags = [...state.used, ...state.record].map(Number);
  const modelFeatures = model.class_masks ? getMixtureFeatures(state) : getBeliefFeatures(state);
  const output = evaluateNetwork([...flags, ...modelFeatures, ...getObjectiveFeatures(state)]);
  const stepsLeft = objective.horizon - state.step;
  const discountedSteps = rule.gamma === 1 ? stepsLeft : (1 - rule.gamma ** stepsLeft) / (1 - rule.gamma);
  const trend = rule.rates ? discountedSteps * dot(state.belief, rule.rates) : 0;
  return trend + getStepWeight(state.step) * (rule.centre + rule.scale * output);
}

function computeValue(state) {
  if (isTerminal(state)) return 0;
  const minCost = findMinimum(model.costs);
  if (objective.kind === "FixedConfidence") return Math.min(computeContinuation(state), -minCost);
  if (!hasStopAction) return computeContinuation(state);
  const stopValue = -computeRisk(state);
  return stopValue < -minCost ? Math.min(Math.max(computeContinuation(state), stopValue), -minCost) : stopValue;
}

// The part of `mask` that look-ahead evaluates: in a static mixture, the experiments with the best value rates.
function selectCandidates(state, mask) {
  if (!model.class_masks || model.log_transition) return mask;
  const rates = computeValueRates(state);
  const ranking = [...mask.keys()].filter((k) => mask[k]).sort((first, second) => rates[second] - rates[first]);
  return mask.map((_, k) => ranking.slice(0, rule.candidate_count).includes(k));
}

// The Q-value of each action in `state` that `mask` allows. The last is that of stopping.
function computeQValues(state, mask) {
  const forecast = predictState(state);
  const qValues = selectCandidates(state, mask).map((isAllowed, experiment) => {
    const cost = getCost(state, experiment);
    const getReturn = (after) => computeReward(state, after, cost) + rule.gamma * computeValue(after);
    return isAllowed ? averageSuccessors(forecast, experiment, getReturn) : -Infinity;
  });
  return [...qValues, hasStopAction ? -computeRisk(state) : -Infinity];
}
