// Evaluates the table from models/corpus/calculator.py, which has the posterior under each component
// of the prior, and takes the weighted average of the components.
"use strict";
const table = JSON.parse(document.getElementById("table").textContent);
const form = document.querySelector("#calculator form");
const fields = form.elements;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const clamp = (x, low, high) => Math.min(Math.max(x, low), high);
const evaluatePolynomial = (coefficients, x) => coefficients.reduce((total, c) => total * x + c, 0);
const interpolateLinear = (from, to, proportion) => from + (to - from) * clamp(proportion, 0, 1);

function computeNormalCdf(x) {
  const { step, tail } = table.normal;
  const position = Math.abs(x) / step;
  const row = Math.min(Math.floor(position), tail.length - 2);
  const upperTail = interpolateLinear(tail[row], tail[row + 1], position - row);
  return x < 0 ? upperTail : 1 - upperTail;
}

function interpolateWeights({ weights, steps, origin, width, se_range, overall_weights }, se) {
  if (overall_weights && (se < se_range[0] / 3 || se > 3 * se_range[1])) return overall_weights;
  const step = Math.min(Math.round((Math.log(se) - origin) / width), steps.at(-1));
  const row = steps.findIndex((each) => each >= step);
  if (row === 0) return weights[0];
  const proportion = (step - steps[row - 1]) / (steps[row] - steps[row - 1]);
  return weights[row].map((weight, k) => interpolateLinear(weights[row - 1][k], weight, proportion));
}

// The probability that an independent replication has z above the cut-off, if the SNR is normal with
// this mean and SD. The trapezoidal rule is accurate to 1e-6 here, since the SD is at most 1.
function forecastIndependent(mean, sd) {
  const { slope, heterogeneity } = table.independent;
  const scores = Array.from({ length: 25 }, (_, i) => i / 2 - 6);
  const weights = scores.map((score) => Math.exp(-(score ** 2) / 2));
  const probabilities = scores
    .map((score) => mean + sd * score)
    .map((snr) => computeNormalCdf((slope * snr - table.cutoff) / Math.hypot(1, heterogeneity * snr)));
  return sum(probabilities.map((probability, i) => probability * weights[i])) / sum(weights);
}

// The posterior in units of the standard error.
function computePosterior(z, se, prior) {
  const logs = interpolateWeights(prior, se).map((w, k) => Math.log(w) + evaluatePolynomial(table.log_density[k], z));
  const largest = Math.max(...logs);
  const masses = logs.map((log) => Math.exp(log - largest));
  const averageComponents = (value) => sum(masses.map((mass, k) => mass * value(k))) / sum(masses);
  const means = table.mean.map((coefficients) => evaluatePolynomial(coefficients, z));
  const computeCdf = (x, sds) => averageComponents((k) => computeNormalCdf((x - means[k]) / sds[k]));
  const findQuantile = (proportion) => {
    let [low, high] = [Math.min(...means) - 5, Math.max(...means) + 5];
    for (let iteration = 0; iteration < 60; iteration++) {
      const middle = (low + high) / 2;
      [low, high] = computeCdf(middle, table.sd) < proportion ? [middle, high] : [low, middle];
    }
    return Math.abs(high) < 1e-9 ? 0 : high;
  };
  const positiveWeight = (1 + Math.sign(z)) / 2;
  const computeTail = (x, sds) => positiveWeight * (1 - computeCdf(x, sds)) + (1 - positiveWeight) * computeCdf(-x, sds);
  return {
    mean: averageComponents((k) => means[k]),
    quantiles: [0.5, 0.025, 0.975].map(findQuantile),
    sign: computeTail(0, table.sd),
    repeat: computeTail(table.cutoff, table.repeat_sd),
    independent: averageComponents((k) =>
      positiveWeight * forecastIndependent(means[k], table.sd[k])
      + (1 - positiveWeight) * forecastIndependent(-means[k], table.sd[k])),
  };
}

// A comma is a decimal mark, but "1,234" could be read in two ways, and is not read at all.
function parseField(name) {
  const text = fields[name].value.trim().replace("−", "-");
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new RangeError(`Is ${text} ${text.replace(",", ".")} or ${text.replace(",", "")}? Type that.`);
  }
  const value = /^[-+.,\de]+$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(value)) throw new RangeError("Type a number in each field.");
  return value;
}

function readEstimate(isRatio) {
  if (!isRatio) {
    const [estimate, se] = ["estimate", "se"].map(parseField);
    if (se <= 0) throw new RangeError("The standard error must be above 0.");
    return [estimate, se];
  }
  const [ratio, lower, upper] = ["ratio", "lower", "upper"].map(parseField);
  if (!(0 < lower && lower < ratio && ratio < upper)) {
    throw new RangeError("The ratio must lie inside its interval, and all three must be above 0.");
  }
  return [Math.log(ratio), Math.log(upper / lower) / (2 * table.interval_z)];
}

// Three digits, or as many more as show what is known to within `resolution`.
function formatNumber(value, resolution) {
  const digits = clamp(Math.ceil(Math.log10(Math.abs(value) / resolution)) + 2 || 3, 3, 15);
  const size = Math.abs(value);
  const notation = size >= 1e12 || (size > 0 && size < 1e-6) ? "scientific" : "standard";
  const style = { minimumSignificantDigits: digits, maximumSignificantDigits: digits, notation };
  return (value + 0).toLocaleString("en", style).replace(/^-/, "−");
}

const formatPercent = (p) => (p > 0.999 ? "over 99.9%" : p < 0.001 ? "under 0.1%" : `${formatNumber(100 * p, 100)}%`);

// Shows the posterior, and returns a warning, which may be empty.
function showPosterior(isRatio) {
  const [estimate, se] = readEstimate(isRatio);
  if (!(Math.abs(estimate / se) <= table.largest_z)) {
    throw new RangeError("The standard error is too small for this estimate to be real. Check it.");
  }
  const prior = table.priors[fields.group?.value ?? 0];
  const { mean, quantiles, sign, repeat, independent } = computePosterior(estimate / se, se, prior);
  const shown = isRatio ? quantiles : [mean, ...quantiles.slice(1)];
  ["best", "low", "high"].forEach((name, i) => {
    const effect = se * shown[i];
    // A ratio's limit gets enough digits to show its side of 1.
    const resolution = 10 * (i > 0 && effect ? Math.min(se, Math.abs(effect)) : se) * Math.exp(effect);
    fields[name].value = isRatio ? formatNumber(Math.exp(effect), resolution) : formatNumber(effect, se);
  });
  for (const [name, probability] of Object.entries({ sign, repeat, independent })) {
    fields[name].value = formatPercent(probability);
  }
  const [minimum, maximum] = prior.se_range ?? [0, Infinity];
  if (minimum <= se && se <= maximum) return "";
  const range = [minimum, maximum].map((limit) => formatNumber(limit, limit)).join(" to ");
  return `The studies behind this prior had standard errors from ${range}, and yours is ${formatNumber(se, se)}. Check that the units are the same.`;
}

function updateForm() {
  for (const label of form.querySelectorAll("[data-form]")) {
    label.hidden = label.dataset.form !== fields.form.value;
  }
  const [result, message] = ["answer", "message"].map((id) => document.getElementById(id));
  try {
    message.textContent = showPosterior(fields.form.value === "ratio");
    result.hidden = false;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    message.textContent = error.message;
    result.hidden = true;
  }
  message.hidden = !message.textContent;
}

form.addEventListener("input", updateForm);
form.addEventListener("submit", (event) => event.preventDefault());
updateForm();
