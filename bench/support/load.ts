import { connect } from "node:net";
import { cpuMsOf } from "./measure.ts";

const CONNECTIONS = 16;

/**
 * Repeats a POST for `durationMs`, and requires `reply` in each answer. It writes to bare sockets, because even
 * node:http spends as long on a request as our server does.
 */
export async function load({ url, pid }, { headers, body }, reply, durationMs) {
  const { host, hostname, port, pathname } = new URL(url);
  const lines = Object.entries({ host, ...headers, "content-length": Buffer.byteLength(body) });
  const request = Buffer.from(
    `POST ${pathname} HTTP/1.1\r\n${lines.map((line) => `${line.join(": ")}\r\n`).join("")}\r\n${body}`,
  );
  const wanted = Buffer.from(reply.trim());
  // Searching for all of a long reply would cost more than serving it.
  const opening = wanted.subarray(0, 6);
  const [start, cpuBefore] = [performance.now(), cpuMsOf(pid)];
  let answered = 0;

  const work = () =>
    new Promise((resolve, reject) => {
      let held;
      const socket = connect({ host: hostname, port, noDelay: true }).on("error", reject);
      socket.on("close", () => reject(new Error("The server closed a connection.")));
      socket.on("data", (chunk) => {
        const answer = held ? Buffer.concat([held, chunk]) : chunk;
        held = isWhole(answer) ? undefined : answer;
        if (held) return;
        const at = answer.indexOf(opening);
        if (at < 0 || !answer.subarray(at, at + wanted.length).equals(wanted))
          return socket.destroy(new Error(`A wrong answer: ${answer}`));
        answered++;
        if (performance.now() - start < durationMs) return socket.write(request);
        socket.destroy();
        resolve();
      });
      socket.write(request);
    });
  await Promise.all(Array.from({ length: CONNECTIONS }, work));
  const [elapsed, cpu] = [performance.now() - start, cpuMsOf(pid) - cpuBefore];
  return { rate: (answered / elapsed) * 1000, cpu: cpu / answered, busy: cpu / elapsed };
}

function isWhole(answer) {
  const end = answer.indexOf("\r\n\r\n");
  const length = /^content-length: (\d+)/im.exec(answer.toString("latin1", 0, end))?.[1];
  return length ? answer.length >= end + 4 + Number(length) : answer.subarray(-7).toString() === "\r\n0\r\n\r\n";
}
