/** Asks once for each key, however many wait for the answer. A failure is not kept. */
export function remembered<T>(ask: (key: string) => Promise<T>) {
  const answers = new Map<string, Promise<T>>();
  return {
    get(key: string): Promise<T> {
      let answer = answers.get(key);
      if (!answer) {
        answer = ask(key);
        answers.set(key, answer);
        answer.catch(() => answers.delete(key));
      }
      return answer;
    },
    forget: (key: string) => answers.delete(key),
  };
}
