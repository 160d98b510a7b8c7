import { isSecret } from "./secret.ts";

const STEP_MS = 250;
const LONGEST_MS = 3000;
const FORGET_MS = 600_000;

/**
 * Checks guesses at the secret, more slowly after each wrong one. A right guess waits as long as a wrong one, so
 * hanging up early tells nothing. While one guess of a client waits, its others are `busy`, unchecked. The wait is
 * capped and strangers do not know the id of the owner's client, so nobody can lock the owner out.
 */
export function createSlowCheck(secret: string) {
  const waiting = new Set<string>();
  let waitMs = 0;
  let lastWrongAt = 0;
  return async (clientId: string, guess: string): Promise<"right" | "wrong" | "busy"> => {
    if (waiting.has(clientId)) return "busy";
    waiting.add(clientId);
    if (Date.now() - lastWrongAt > FORGET_MS) waitMs = 0;
    const wait = new Promise((resolve) => setTimeout(resolve, waitMs));
    const right = isSecret(guess, secret);
    if (!right) {
      waitMs = Math.min(LONGEST_MS, waitMs * 2 || STEP_MS);
      lastWrongAt = Date.now();
    }
    await wait;
    waiting.delete(clientId);
    return right ? "right" : "wrong";
  };
}
