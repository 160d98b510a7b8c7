/** Settles as `work` does, unless the deadline comes first: then `late` decides, and the work goes on. */
export function byDeadline<Result>(work: Promise<Result>, deadline: number, late: () => Result): Promise<Result> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(Promise.resolve().then(late)), deadline - Date.now());
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
