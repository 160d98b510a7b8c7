import { appendFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, join, resolve } from "node:path";

const CHUNK_BYTES = 64 * 1024;
const HEADER_BYTES = 12;
const [READ_CHUNK, READ_END, WRITE_END] = [1, 2, 4];

/** The server's side of /ws/files, as far as `files.read` and `files.write` use it, under /root and /tmp. */
export function serveFiles(peer, sandbox, { record }) {
  const say = (type, id, data) => peer.send(JSON.stringify({ type, id, data }));
  let upload;

  function read(id, file, { offset = 0, length = Number.POSITIVE_INFINITY }) {
    const bytes = readFileSync(file).subarray(offset, offset + length);
    for (let sequence = 0, last = false; !last; sequence++) {
      const chunk = bytes.subarray(sequence * CHUNK_BYTES, (sequence + 1) * CHUNK_BYTES);
      last = (sequence + 1) * CHUNK_BYTES >= bytes.length;
      const header = Buffer.alloc(HEADER_BYTES);
      header.writeUInt16BE(Number(id), 0);
      header.writeUInt16BE(last ? READ_END : READ_CHUNK, 2);
      header.writeUInt32BE(sequence, 4);
      header.writeUInt32BE(chunk.length, 8);
      peer.send(Buffer.concat([header, chunk]));
    }
  }

  const requests = {
    read,
    stat(id, file) {
      const stats = statSync(file);
      say("stat", id, { name: basename(file), size: stats.size, isDir: stats.isDirectory() });
    },
    mkdir(id, file) {
      mkdirSync(file, { recursive: true });
      say("ok", id);
    },
    write_start(id, file) {
      writeFileSync(file, "");
      upload = { id, file };
      say("write_ready", id);
    },
  };

  return {
    message(message) {
      record(Buffer.from(message));
      if (typeof message !== "string") {
        appendFileSync(upload.file, message.subarray(HEADER_BYTES));
        if (message.readUInt16BE(2) === WRITE_END) say("ok", upload.id);
        return;
      }
      const { type, id, data } = JSON.parse(message);
      try {
        const path = resolve("/", data.path);
        if (!/^\/(root|tmp)(\/|$)/.test(path)) throw new Error("read-only file system");
        requests[type](id, join(sandbox.machine.folder, path), data);
      } catch (error) {
        say("error", id, { message: error.code === "ENOENT" ? "no such file or directory" : error.message });
      }
    },
  };
}
