# Process 1 of a fake sandbox. It starts each exec, so that all of them share one PID namespace, and its exit, when
# stdin closes, ends them all. It is Perl because a hundred of these must be cheap, and Git needs Perl anyway.
use strict;
use POSIX ();
use Socket;

$| = 1;
$SIG{CHLD} = 'IGNORE';
print "ready\n";

while (my $line = <STDIN>) {
  my ($verb, @words) = split ' ', $line;
  if ($verb eq 'kill') {
    kill $words[1], -$words[0];
  } elsif (!fork) {
    supervise(@words);
    POSIX::_exit(0);
  }
}

sub supervise {
  my ($id, @hex) = @_;
  my ($cwd, $command, @variables) = map { pack 'H*', substr $_, 1 } @hex;
  $SIG{CHLD} = 'DEFAULT';
  my $pid = fork;
  if (!$pid) {
    POSIX::setsid();
    print "started $id $$\n";
    for my $fd (0 .. 2) {
      socket my $stream, AF_UNIX, SOCK_STREAM, 0;
      connect $stream, pack_sockaddr_un '/run/fake/stdio' or POSIX::_exit(126);
      syswrite $stream, pack 'NC', $id, $fd;
      POSIX::dup2(fileno $stream, $fd);
    }
    %ENV = map { split /=/, $_, 2 } @variables;
    chdir $cwd and exec '/bin/sh', '-c', "exec $command";
    syswrite STDERR, "$cwd: $!\n";
    POSIX::_exit(127);
  }
  waitpid $pid, 0;
  printf "exited %d %d\n", $id, $? & 127 ? -1 : $? >> 8;
}
