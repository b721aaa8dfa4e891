// ahtenv.Advisor, with immutable snapshots. An entry of a snapshot's history has a result, or is missing or skipped.

const INITIAL_SNAPSHOT = { state: makeInitialState(), history: [], isStopped: false };

const isDone = ({ state, isStopped }) => isStopped || isTerminal(state);

function hasFinalResult({ history }, experiment) {
  return model.once.includes(experiment) && history.some((entry) => entry.experiment === experiment && entry.outcome !== null);
}

const isSkipped = ({ history }, experiment) => history.findLast((entry) => entry.experiment === experiment)?.isSkipped;

// The experiment that the policy recommends among those that are available, or null if it is time to decide.
function recommendExperiment(snapshot) {
  if (isDone(snapshot)) return null;
  const { state } = snapshot;
  const fact = findPendingFact(state);
  if (fact !== undefined) return fact;
  const mask = experiments.map((_, experiment) => !isUsed(state, experiment) && !isSkipped(snapshot, experiment));
  const isTrained = rule.name === "dqn";
  const scores = isTrained ? computeQValues(state, mask) : computeGreedyScores(state);
  const best = findMaximum(scores.filter((_, action) => mask[action]));
  if (isTrained ? best < scores.at(-1) : best <= scores.at(-1)) return null;
  const action = mask.findIndex((isAllowed, k) => isAllowed && scores[k] >= best - (isTrained ? 0 : 1e-9 * Math.abs(best)));
  return action < 0 ? null : action;
}

// A null `outcome` is missing: it is paid for and gives no evidence. Throws a RangeError for an impossible one.
function observeOutcome({ state, history }, experiment, outcome, description) {
  const after = conditionState(predictState(state), experiment, getLogLikelihoods(experiment, outcome));
  if (!after) throw new RangeError("That result is impossible after the earlier ones. Check it, or undo one of them.");
  return { state: after, history: [...history, { experiment, outcome, description, cost: getCost(state, experiment) }] };
}

// An unavailable experiment costs nothing and takes no step. It is not recommended again until it has a result.
function skipExperiment({ state, history }, experiment) {
  const entry = { experiment, outcome: null, description: "unavailable", cost: 0, isSkipped: true };
  return { state: { ...state, used: markUsed(state, experiment) }, history: [...history, entry] };
}
