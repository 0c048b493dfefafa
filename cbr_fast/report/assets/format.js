// Numbers and times as text.

const percent = (fraction) => (Number.isFinite(fraction) ? `${(100 * fraction).toFixed(1)}%` : "–");
const whole = new Intl.NumberFormat("en").format;
const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;
const scoreText = (score) => (score && Math.abs(score) < 0.01 ? score.toPrecision(2) : score.toFixed(2));
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const rounded = (value, decimals) => Number(value.toFixed(decimals));
const alphabetically = new Intl.Collator("en", { numeric: true }).compare;

function clock(seconds, decimals = 0) {
  const size = rounded(Math.abs(seconds), decimals);
  const [hours, minutes] = [Math.floor(size / 3600), Math.floor(size / 60) % 60];
  const head = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  const tail = (size % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  return `${seconds < 0 && size ? "−" : ""}${head}:${tail}`;
}

const rangeText = ({ start, end }, decimals) => `${clock(start, decimals)} – ${clock(end, decimals)}`;
