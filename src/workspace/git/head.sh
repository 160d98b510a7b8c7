# Names the commit that a push of BRANCH would send.

require_branch
commit=$(git rev-parse --quiet --verify HEAD) || fail "$BRANCH has no commits yet. Call repository_commit first."
field commit "$commit"
answer
