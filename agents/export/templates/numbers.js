// Reading a measured value as ahtenv.core.cells and TextCodec.parse_outcome do.

const NUMBER_FORMATS = [[".", ","], [",", "."]].map(([mark, other]) => ({
  mark,
  separators: new RegExp(`[${other} '’]`, "g"),
  pattern: new RegExp(`^[+-]?(([1-9]\\d{0,2}([${other} '’]\\d{3})+|\\d+)([${mark}]\\d*)?|[${mark}]\\d+)(e[+-]?\\d+)?$`, "i"),
}));

// The finite number in `text`, or NaN. A comma is the decimal mark unless it can separate thousands.
function parseNumber(text) {
  const stripped = text.replaceAll("−", "-").replace(/^[$€£¥₹\s]+|[$€£¥₹\s]+$/g, "");
  const digits = stripped.replace(/\s*%$/, "");
  const format = NUMBER_FORMATS.find(({ pattern }) => pattern.test(digits));
  const value = format ? Number(digits.replace(format.separators, "").replace(format.mark, ".")) : NaN;
  return Number.isFinite(value) ? value / (stripped.endsWith("%") ? 100 : 1) : NaN;
}

// The float that follows `value` in `direction`, which is 1 or -1.
function getAdjacentFloat(value, direction) {
  if (!value) return direction * Number.MIN_VALUE;
  const bits = new BigInt64Array(Float64Array.of(value).buffer);
  bits[0] += BigInt(direction * Math.sign(value));
  return new Float64Array(bits.buffer)[0];
}

// The outcome of `experiment` for the measured value in `input`. Throws a RangeError that says what is wrong.
function parseMeasurement(experiment, input) {
  const { cuts, outcomes } = experiments[experiment];
  const text = input.normalize("NFKC").trim();
  const [, relation, digits] = text.match(/^(<=|>=|=<|=>|[<>≤≥⩽⩾≦≧])?(.*)$/s);
  let value = parseNumber(digits);
  if (Number.isNaN(value) || (relation && !cuts.length)) throw new RangeError("Enter the measured number.");
  if (!cuts.length) return value;
  if (relation === "<" || relation === ">") value = getAdjacentFloat(value, relation === "<" ? -1 : 1);
  if (outcomes[0].endsWith("%") && value > 1 && !text.includes("%")) {
    throw new RangeError(`This result is a percentage, so write ${text}%.`);
  }
  return cuts.filter((cut) => cut < value).length;
}
