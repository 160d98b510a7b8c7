// What the server does with the operator's variables and secrets, besides handing them to runners.
import type { RepositoryEnv } from "../config/repository-env.ts";
import { formsOf, isMaskable, maskWhole } from "../masking.ts";
import { GIVEN_VARIABLE } from "../protocol/messages.ts";

/**
 * Variables go to each runner as it attaches, so that a change reaches sandboxes that exist. Only a reference such as
 * `${{Postgres.DATABASE_URL}}` is given at creation, because that is when Railway expands it.
 */
export function splitVariables(variables: Record<string, string>, expandsReferences: boolean) {
  const isReference = (value: string) => expandsReferences && value.includes("${{");
  const entries = Object.entries(variables);
  const references = entries.filter(([, value]) => isReference(value));
  const given = references.length > 0 && { [GIVEN_VARIABLE]: references.map(([name]) => name).join(" ") };
  return {
    atCreation: { ...Object.fromEntries(references), ...given },
    atAttach: Object.fromEntries(entries.map(([name, value]) => [name, isReference(value) ? null : value])),
  };
}

/** Masks the secrets of every repository. */
export function secretsRedactor(all: RepositoryEnv): (text: string) => string {
  const forms = formsOf(Object.values(all).flatMap((variables) => Object.entries(variables)));
  return (text) => (forms.length > 0 ? maskWhole(text, forms) : text);
}

/** Names the variables that are too short or too common to be treated as secrets. */
export function listUnmasked(all: RepositoryEnv): string[] {
  return Object.entries(all).flatMap(([pattern, variables]) =>
    Object.entries(variables).flatMap(([name, value]) => (isMaskable(value.trim()) ? [] : `${name} of ${pattern}`)),
  );
}
