// Finds a repository's secrets in text. The server and the runner both use it.

/** Anything shorter is also part of ordinary output, which masking it would wreck. */
export const LEAST_SECRET_CHARS = 8;
/** Settings that are long enough, and no secret. */
const COMMON_VALUES = /^(development|production|localhost|127\.0\.0\.1|postgres(ql)?|password|database|disabled)$/i;
const LOOPBACK_URL = /^[\w+]+:\/\/((postgres|root)@)?(localhost|127\.0\.0\.1)(:\d+)?(\/[\w-]*)?$/;
const PEM_ARMOUR = /^-----.*-----$/;

/** One way in which a secret, or a part of it that is a secret by itself, is written. */
export interface Form {
  name: string;
  /** Which way it is. It stays the same when the value changes. */
  kind: string;
  text: string;
  /** What is shown in its place. */
  mask: string;
  /** This much of its start gives nothing away: a URL's scheme, and three characters. */
  harmless: number;
}

export const maskOf = (name: string) => `[secret:${name}]`;
export const isMaskable = (value: string) =>
  value.length >= LEAST_SECRET_CHARS && !COMMON_VALUES.test(value) && !LOOPBACK_URL.test(value);

export function formsOf(secrets: [name: string, value: string][]): Form[] {
  return secrets.flatMap(([name, value]) => (isMaskable(value.trim()) ? formsOfOne(name, value.trim()) : []));
}

function formsOfOne(name: string, value: string): Form[] {
  // A diff or a search shows the lines of a key one by one.
  const lines = value.split("\n").map((line) => line.trim());
  const spellings = {
    whole: value,
    json: JSON.stringify(value).slice(1, -1),
    url: encodeURIComponent(value),
    password: /^[\w+.-]+:\/\/[^/@:]*:([^/@]+)@/.exec(value)?.[1] ?? "",
    ...Object.fromEntries(lines.map((line, index) => [`line${index}`, PEM_ARMOUR.test(line) ? "" : line])),
  };
  const forms = new Map<string, Form>();
  for (const [kind, text] of Object.entries(spellings)) {
    const harmless = (/^[\w+.-]+(:\/\/|%3A%2F%2F)/.exec(text)?.[0].length ?? 0) + 3;
    if (isMaskable(text) && !forms.has(text)) forms.set(text, { name, kind, text, mask: maskOf(name), harmless });
  }
  return [...forms.values()];
}

/**
 * Masks a text that arrives in pieces, and holds back what may be the start of a secret. Its source is also run as a
 * program of its own, so it must use nothing from outside itself.
 */
export function createMasker(forms: Form[]) {
  /** The end of the text so far, from where a secret may be starting. Its first `done` characters are dealt with. */
  let carried = "";
  let done = 0;

  /** Where the text ends in more than `least` characters of the form's start. Its length, if it does not. */
  function unfinishedAt(text: string, form: Form, least: number): number {
    const first = form.text.charAt(0);
    let at = text.indexOf(first, text.length - form.text.length + 1);
    for (; at >= 0 && at < text.length - least; at = text.indexOf(first, at + 1)) {
      if (form.text.startsWith(text.slice(at))) return at;
    }
    return text.length;
  }

  function findAll(text: string) {
    const found = [];
    for (const { text: wanted, mask } of forms) {
      for (let start = text.indexOf(wanted); start >= 0; start = text.indexOf(wanted, start + 1)) {
        found.push({ start, end: start + wanted.length, mask });
      }
    }
    return found;
  }

  function release(text: string, found: ReturnType<typeof findAll>, until: number): string {
    let shown = "";
    for (const { start, end, mask } of found.sort((a, b) => a.start - b.start || b.end - a.end)) {
      if (start >= until || end <= done) continue;
      shown += text.slice(done, Math.max(done, start)) + mask;
      done = end;
    }
    const rest = text.slice(done, Math.max(done, until));
    done += rest.length;
    return shown + rest;
  }

  return {
    /** A harmless start is let through, or a prompt that happens to end in one would lack its last letters. */
    push(piece: string): string {
      const text = carried + piece;
      const earliest = (least: (form: Form) => number) =>
        forms.reduce((at, form) => Math.min(at, unfinishedAt(text, form, least(form))), text.length);
      const held = earliest((form) => form.harmless);
      const shown = release(text, findAll(text), held);
      const keptFrom = earliest(() => 0);
      carried = text.slice(keptFrom);
      done -= keptFrom;
      return shown;
    },

    /** A start that is more than `slack` characters past harmless counts as a secret that was cut short. */
    end(piece: string, slack: number): string {
      const text = carried + piece;
      const cut = forms.map((form) => {
        return { start: unfinishedAt(text, form, form.harmless + slack), end: text.length, mask: form.mask };
      });
      return release(text, [...findAll(text), ...cut], text.length);
    },
  };
}

/** Masks whole secrets only. */
export const maskWhole = (text: string, forms: Form[]) => createMasker(forms).end(text, Number.POSITIVE_INFINITY);
