/** A seeded source of choices (xorshift32), so that a failing property test can be repeated. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const next = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  const int = (least, most) => least + Math.floor(next() * (most - least + 1));
  const pick = (items) => items[int(0, items.length - 1)];
  const list = (least, most, make) => Array.from({ length: int(least, most) }, (_, index) => make(index));
  const text = (least, most, pieces) => list(least, most, () => pick(pieces)).join("");
  return { int, pick, list, text, chance: (odds) => next() < odds };
}
