# Runs one job and records how it ended, with or without a runner.
# stdout is the log. Descriptor 3, if open, keeps the job's stdin from ending.
id=$JOB_ID dir=$JOB_DIR limit=$JOB_LIMIT log_kib=$JOB_LOG_KIB mode=$JOB_MODE changed=$JOB_CHANGED
unset JOB_ID JOB_LIMIT JOB_LOG_KIB JOB_MODE JOB_CHANGED JOB_WRAPPER
shell='' reason=''

# The process group misses children of setsid and timeout; the variable misses children of env -i.
signal_tree() {
  local entry target found=1 targets=(${shell:+"-$shell"})
  for entry in $(grep -lszx "SANDBOX_JOB=$id" /proc/[0-9]*/environ); do targets+=("${entry//[^0-9]/}"); done
  for target in "${targets[@]}"; do kill "-$1" -- "$target" && found=0; done
  return $found
}

end_tree() {
  local tries
  signal_tree TERM || return 0
  for ((tries = 0; tries < 40; tries++)); do
    signal_tree $((tries < 30 ? 0 : 9)) || return 0
    sleep 0.1
  done
}

if [[ $mode == sweep ]]; then
  end_tree
  exit
fi

trap 'reason=${reason:-stopped}' USR1
trap 'reason=${reason:-timedOut}' ALRM
trap 'reason=${reason:-logFailed}' XFSZ
trap 'exec 3>&-' USR2
# Written in place, so that a full disk cannot hide it.
echo $$ 1<>"$dir/state"

# Output goes through a pipe, because `>/dev/stderr` would truncate a file. Descriptor 6 ends when the copier does.
exec 4>&1
# With secrets, a program that masks them copies instead. It has one thread, so it sleeps only when it waits for more.
copy=(cat)
[[ $JOB_MASKER ]] && copy=(env -u NODE_OPTIONS "$JOB_MASKER_NODE" --single-threaded -e 'eval(process.env.JOB_MASKER)')
coproc { ulimit -c 0 -f "$log_kib" && exec "${copy[@]}" 7>&1 >&4 3>&-; }
copier=$COPROC_PID
unset "${!JOB_MASK@}"
exec 5>&"${COPROC[1]}" 6<&"${COPROC[0]}" 4>&-
eval "exec ${COPROC[1]}>&- ${COPROC[0]}<&-"

# The login profile may change directory, or end the shell before the command has started.
start='export -n JOB_CWD JOB_DIR JOB_COMMAND; cd -- "$JOB_CWD" && : >|"$JOB_DIR/started" && eval "$JOB_COMMAND"'

# Job control gives the command a process group of its own, and leaves SIGINT working in it.
set -m
SANDBOX_JOB=$id bash -lc "$start" <&0 >&5 2>&5 3>&- 5>&- 6<&- &
shell=$!
set +m

{
  read -r ${limit:+-t "$limit"} -u 6
  if (($? > 128)); then kill -ALRM $$ || end_tree; else kill -XFSZ $$; fi
} 3>&- 5>&- &
watchdog=$!
if [[ $mode == feed ]]; then SANDBOX_JOB=$id cat "$dir/stdin" >"$dir/input" 3>&- 5>&- & fi
exec <&-

while [[ -z $reason ]] && kill -0 "$shell"; do wait "$shell"; done
kill -KILL "$watchdog"
[[ -z $reason ]] || end_tree
until wait "$shell"; code=$?; ! kill -0 "$shell"; do :; done
exec 5>&-

# The copier ends with the output, unless a background child holds the pipe: then it is done once it sleeps.
for ((tries = 0; tries < 100; tries++)); do
  read -r -t 0.01 -u 6
  if (($? <= 128)); then
    wait "$copier" || { reason=${reason:-logFailed} && end_tree; }
    break
  fi
  stat=$(<"/proc/$copier/stat")
  [[ $stat == *'(cat) S '* ]] && break
  # The time that it takes to start does not count.
  [[ $stat == *'(cat) '* ]] || tries=0
done

: >"$changed"
echo "$$ ${reason:-exited} $code" 1<>"$dir/state"
