// PostgreSQL refuses to run as root, which every command is, and the usual ways around that need a whole machine.

/**
 * docs/databases.md explains it. With no mapping, `unshare -U` makes a process nobody, and needs no capability. The
 * lock shows that a pid file is stale, as it is after a restore.
 */
export const POSTGRES_RECIPE = [
  "exec 9>/tmp/postgres.lock",
  "flock -n 9 || { echo PostgreSQL is running already; exit; }",
  "PATH=$PATH:$(printf '%s\\n' /usr/lib/postgresql/*/bin | sort -V | tail -1)",
  "export PGDATA=/tmp/postgres",
  "mkdir -p $PGDATA",
  "as='unshare -U'",
  "$as true || { chown -R nobody $PGDATA; as='runuser -u nobody --'; }",
  "[ -e $PGDATA/PG_VERSION ] || $as initdb -U postgres -A trust -E UTF8 --no-locale >/dev/null",
  "rm -f $PGDATA/postmaster.pid $PGDATA/.s.PGSQL.*",
  "exec $as postgres -k $PGDATA",
].join("; ");

const PROGRAM = "(initdb|pg_ctl|pg_ctlcluster|pg_createcluster|pg_isready|postgres|psql|createdb)";
const NOT_INSTALLED = new RegExp(
  `\\b${PROGRAM}'?: (command not found|not found|No such file)|postgresql: unrecognized service|` +
    "must install at least one postgresql-client",
);
const NOT_STARTED = [
  /(initdb|pg_ctl): (error: )?cannot be run as root/,
  /"root" execution of the PostgreSQL server is not permitted/,
  /could not create lock file ".*\.s\.PGSQL/,
  /connection to server (on socket|at) .* failed: (No such file|Connection refused)/,
  /ECONNREFUSED \S*:5432\b/,
];
const NAMES_POSTGRES = /postgres|initdb|\bpg_(ctl|create)/;
const SYSTEM_REFUSED = [
  /^(su|sudo|runuser|setpriv|chown|useradd|mkdir|service|systemctl): /m,
  /\b(sudo|su|service|systemctl): (command )?not found/,
  /not been booted with systemd|Read-only file system|Could not open lock file/,
];

const INSTALL =
  "PostgreSQL is not installed, or not on PATH. If /usr/lib/postgresql is missing, run `apt-get update && apt-get " +
  "install -y postgresql && service postgresql stop`; where /usr is read-only, ask the user to install it on the " +
  "server's machine. ";
const START =
  `To run PostgreSQL here, call sandbox_exec with service: true and this command: \`${POSTGRES_RECIPE}\` Wait with ` +
  "`pg_isready -h 127.0.0.1 -U postgres`, then connect to postgres://postgres@127.0.0.1:5432/postgres, with any password or none.";

/** How to get a database, for a command that tried to and failed. */
export function postgresAdvice(command: string, output: string): string | undefined {
  if (NOT_INSTALLED.test(output)) return INSTALL + START;
  if (NAMES_POSTGRES.test(command) && SYSTEM_REFUSED.some((pattern) => pattern.test(output)))
    return (/\bapt/.test(command) ? INSTALL : "") + START;
  return NOT_STARTED.some((pattern) => pattern.test(output)) ? START : undefined;
}
