# Process 1 of a sandbox, which nothing inside can kill. It keeps up the acceptor, which listens on descriptor 3.
# The arguments are pairs: where a tool is mounted, and the path under /root or /tmp at which it expects to be.
umask 022
trap : HUP INT QUIT TERM

# Linked from in here, because mounting there would have bubblewrap follow the sandbox's links on the host.
while (($#)); do
  [[ -L $2 ]] || { command -p mkdir -p "${2%/*}" && command -p ln -sT "$1" "$2"; }
  shift 2
done 2>/dev/null

/host/bin/node --version >/dev/null || exit
echo ready
# The input that it was given is the host's /dev/null, on a writable mount.
exec </dev/null >/dev/null 2>&1

# A connection starts with a program and a NUL. Bash reads no further, so the rest is the program's own input.
# Without --norc, a bash whose input is a socket runs ~/.bashrc.
enter='
  [[ -x /root ]] || command -p chmod 700 /root
  IFS= read -r -d "" program && cd /root && exec /host/bin/node -e "$program" 2>>/run/stderr.log'
acceptor='
  net.createServer({ pauseOnConnect: true }, (socket) => {
    const options = { stdio: [socket, socket, "ignore"], detached: true };
    child_process.spawn("/bin/bash", ["--norc", "-c", process.argv[1]], options).on("error", () => {});
    socket.destroy();
  }).listen({ fd: 3 });'
while :; do
  /host/bin/node -e "$acceptor" "$enter"
  command -p sleep 0.05
done
