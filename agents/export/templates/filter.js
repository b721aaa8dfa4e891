// Bayes' rule, costs and masks: ahtenv.belief, ahtenv.models and Problem.apply_outcomes, for one episode.

const { model, objective, rule, experiments, classes } = data;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const dot = (first, second) => first.reduce((total, value, i) => total + value * second[i], 0);
const findMaximum = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const findMinimum = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);
const computeEntropy = (probabilities) => -sum(probabilities.map((p) => (p > 0 ? p * Math.log(p) : 0)));

// The state with a belief proportional to exp(logWeights), and the fields step, used and record of `context`.
function makeState(logWeights, { step, used, record }) {
  const maximum = findMaximum(logWeights);
  const leader = logWeights.findIndex((z) => z >= maximum - 1e-12);
  const others = logWeights.with(leader, -Infinity);
  const second = findMaximum(others);
  const weights = others.map((z) => Math.exp(z - Math.max(second, -1e308)));
  const total = Math.max(sum(weights), 1);
  const logOdds = logWeights[leader] - second - Math.log(total);
  const inverseOdds = Math.exp(-logOdds);
  const error = inverseOdds / (1 + inverseOdds);
  const rivals = weights.map((weight) => weight / total);
  const belief = rivals.map((rival, i) => (i === leader ? 1 - error : rival * error));
  const logBelief = logWeights.map((z) => z - logWeights[leader] - Math.log1p(inverseOdds));
  const logEvidence = logWeights[leader] + Math.log1p(inverseOdds);
  return { logBelief, belief, rivals, leader, logOdds, error, logEvidence, step, used, record };
}

function makeInitialState() {
  const record = (model.setups?.sets_flag[0] ?? []).map(() => false);
  return makeState(model.prior.map(Math.log), { step: 0, used: model.once.map(() => false), record });
}

// The state after the hidden state's next transition.
function predictState(state) {
  if (!model.log_transition) return state;
  const logWeights = model.log_transition.map((column) => {
    const terms = column.map((z, i) => z + state.logBelief[i]);
    const shift = Math.max(findMaximum(terms), -1e308);
    return shift + Math.log(sum(terms.map((z) => Math.exp(z - shift))));
  });
  return makeState(logWeights, state);
}

const markUsed = (state, experiment) => state.used.map((flag, i) => flag || model.once[i] === experiment);

// The state after `experiment` gave an outcome with `logLikelihoods`, or null if that is impossible.
function conditionState(forecast, experiment, logLikelihoods) {
  const logWeights = forecast.logBelief.map((z, i) => z + logLikelihoods[i]);
  if (findMaximum(logWeights) === -Infinity) return null;
  const { sets_flag, keeps_flag } = model.setups ?? {};
  const record = forecast.record.map((isSet, i) => sets_flag[experiment][i] || (isSet && keeps_flag[experiment][i]));
  return makeState(logWeights, { step: forecast.step + 1, used: markUsed(forecast, experiment), record });
}

// `outcome` is an index, the value of a Gaussian experiment, or null if it is missing.
function getLogLikelihoods(experiment, outcome) {
  if (outcome === null) return model.prior.map(() => 0);
  if (!model.means) return model.log_branches[experiment][outcome];
  return model.sds[experiment].map((sd, i) => -0.5 * ((outcome - model.means[experiment][i]) / sd) ** 2 - Math.log(sd));
}

// The mean of `getValue(successor)` over the outcomes of `experiment`.
function averageSuccessors(forecast, experiment, getValue) {
  const successors = model.log_branches[experiment].map((row) => conditionState(forecast, experiment, row));
  return sum(successors.map((after) => (after ? Math.exp(after.logEvidence) * getValue(after) : 0)));
}

function getCost(state, experiment, extraWeight = 1) {
  const { switching_costs, setup_costs } = model.setups ?? {};
  const extraCosts = state.record.map((isSet, i) => (isSet ? switching_costs : setup_costs)[experiment][i]);
  return model.costs[experiment] + extraWeight * sum(extraCosts);
}

const isUsed = (state, experiment) => state.used[model.once.indexOf(experiment)];

// The first known fact that has not been asked, or undefined.
const findPendingFact = (state) => model.known.find((experiment) => !isUsed(state, experiment));

const getMarginals = ({ belief }) => model.class_masks?.map((mask) => Math.min(dot(belief, mask), 1)) ?? belief;
