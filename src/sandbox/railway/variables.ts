/** Railway may refuse or drop a variable named `RAILWAY_*`. So one travels under this prefix, and loses it on arrival. */
const PREFIX = "SANDBOX_MCP_";

export function withoutReservedNames(variables: Record<string, string>): Record<string, string> {
  const entries = Object.entries(variables);
  return Object.fromEntries(
    entries.map(([name, value]) => [name.startsWith("RAILWAY_") ? PREFIX + name : name, value]),
  );
}

/** Shell that gives those variables their own names again. */
export const RESTORE_NAMES = `for name in \${!${PREFIX}RAILWAY_*}; do export "\${name#${PREFIX}}=\${!name}"; unset "$name"; done`;
