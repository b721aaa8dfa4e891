// Decisions, rewards and termination: ahtenv.objectives, for one episode.

const hasStopAction = objective.kind === "Stopping";

// The Bayes decision, with its error probability and its expected loss.
function getVerdict({ belief, leader, error }) {
  if (objective.is_mean_square) return { decision: leader, error, risk: Math.max(1 - dot(belief, belief), 0) };
  if (!objective.losses) return { decision: leader, error, risk: objective.scale * error };
  const risks = objective.losses.map((losses) => dot(belief, losses));
  const limit = findMinimum(risks) * (1 + 1e-12);
  const decision = risks.findIndex((risk) => risk <= limit);
  return { decision, error: dot(belief, objective.errors[decision]), risk: risks[decision] };
}

const computeRisk = (state) => getVerdict(state).risk;

const leastLosses = objective.losses?.reduce((least, losses) => least.map((loss, i) => Math.min(loss, losses[i])));
const regrets = objective.losses?.map((losses) => losses.map((loss, i) => loss - leastLosses[i]));

const computeRegret = (state) => (regrets ? findMinimum(regrets.map((row) => dot(state.belief, row))) : computeRisk(state));

// Whether `decision` is best for all weights of the hypotheses between `lower` and `upper`.
function isDominant(decision, lower, upper) {
  if (!regrets) return lower[decision] > findMaximum(upper.with(decision, 0)) * (1 + 1e-9);
  const rivals = regrets.toSpliced(decision, 1);
  return dot(upper, regrets[decision]) * (1 + 1e-9) < findMinimum(rivals.map((row) => dot(lower, row)));
}

function computeConfidence({ belief, logBelief, leader, logOdds }) {
  const getLogOdds = (p, i) => (i === leader ? logOdds : Math.max(logBelief[i], -1e300) - Math.log(1 - p));
  return dot(belief, belief.map(getLogOdds));
}

const isConfident = (state) => "max_error" in objective && getVerdict(state).error <= objective.max_error * (1 + 1e-9);

function isTerminal(state) {
  return state.step >= objective.horizon || isConfident(state) || (objective.is_exhaustible && state.used.every(Boolean));
}

function getStepWeight(step) {
  if (objective.criterion === "discounted") return Math.max(objective.discount ** step, 1e-200);
  return objective.criterion === "average" ? 1 / objective.horizon : 1;
}

function computeReward(before, after, cost) {
  switch (objective.kind) {
    case "Confidence":
      return (computeConfidence(after) - computeConfidence(before)) / objective.horizon;
    case "Tracking":
      return -getStepWeight(before.step) * (computeRisk(after) + objective.energy_weight * cost);
    default:
      return -cost - (isTerminal(after) && !isConfident(after) ? computeRisk(after) : 0);
  }
}

function getPositiveCosts(costs) {
  const lowest = findMinimum(costs.filter((cost) => cost > 0));
  return costs.map((cost) => cost || (lowest < Infinity ? lowest / 100 : 1));
}
