export const timeLeft = (deadline: number) => Math.max(0, deadline - Date.now());

/** Settles as `work` does, unless the deadline comes first: then `late` decides, and the work goes on. */
export function byDeadline<Result>(work: Promise<Result>, deadline: number, late: () => Result): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(Promise.resolve().then(late)), timeLeft(deadline));
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
