import { isSecret } from "./secret.ts";

const STEP_MS = 250;
const LONGEST_MS = 3000;
const FORGET_MS = 600_000;

/**
 * Checks guesses at the secret, more slowly after each wrong one. A right guess waits as long as a wrong one, so
 * hanging up early tells nothing. The wait is capped and no guess is refused, so nobody can lock the owner out.
 */
export function createSlowCheck(secret: string): (guess: string) => Promise<boolean> {
  let waitMs = 0;
  let lastWrongAt = 0;
  return (guess) => {
    if (Date.now() - lastWrongAt > FORGET_MS) waitMs = 0;
    const right = isSecret(guess, secret);
    const verdict = new Promise<boolean>((resolve) => setTimeout(resolve, waitMs, right));
    if (!right) {
      waitMs = Math.min(LONGEST_MS, waitMs * 2 || STEP_MS);
      lastWrongAt = Date.now();
    }
    return verdict;
  };
}
