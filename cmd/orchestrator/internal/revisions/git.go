package revisions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"github.com/orchestrator/orchestrator/internal/study"
	"github.com/orchestrator/orchestrator/internal/text"
	pb "github.com/orchestrator/orchestrator/proto/orchestrator/v1"
)

const (
	nameLength       = 12
	maxSubjectLength = 120
)

// errNo is git's answer to a question about something that is not there.
var errNo = errors.New("git found none")

type repository struct {
	ctx context.Context
	dir string
}

type commit struct {
	*pb.Revision
	firstParent string
}

// FromGit lists the commits from good to bad along first parents, by their whole hashes. It changes nothing in dir.
func FromGit(ctx context.Context, dir, good, bad string) ([]*pb.Revision, error) {
	r := repository{ctx: ctx, dir: dir}
	first, err := r.resolve("--good", good)
	if err != nil {
		return nil, err
	}
	last, err := r.resolve("--bad", bad)
	if err != nil {
		return nil, err
	}
	ends := fmt.Sprintf("--good %s and --bad %s", text.Line(good), text.Line(bad))
	if err := r.checkOrder(first, last); err != nil {
		return nil, fmt.Errorf("%s %w", ends, err)
	}
	commits, err := r.log(study.MaxRevisions, first.Value+".."+last.Value)
	if err != nil {
		return nil, err
	}
	if len(commits) == study.MaxRevisions {
		return nil, fmt.Errorf("%s span more commits than the limit of %d", ends, study.MaxRevisions)
	}
	// The commits before the merge would lack what good has, and the first of them would be blamed for that.
	if oldest := commits[len(commits)-1]; oldest.firstParent != first.Value {
		return nil, fmt.Errorf("%s are not on one line of first parents, since good was merged in; "+
			"give a commit of bad's own line as --good, such as %.*s",
			ends, nameLength, cmp.Or(oldest.firstParent, oldest.Value))
	}
	var revisions []*pb.Revision
	for _, c := range slices.Backward(append(commits, first)) {
		revisions = append(revisions, c.Revision)
	}
	return revisions, nil
}

func (r repository) resolve(flag, revision string) (commit, error) {
	shown := text.Clip(revision, 100)
	if revision == "" || strings.HasPrefix(revision, "-") || strings.HasPrefix(revision, "^") {
		return commit{}, fmt.Errorf("%s takes a commit, a tag or a branch, not %q", flag, shown)
	}
	hash, err := r.git("rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if errors.Is(err, errNo) {
		return commit{}, fmt.Errorf("%s: the repository %s has no commit %q; check the spelling, or fetch it",
			flag, r.dir, shown)
	}
	if err != nil {
		return commit{}, err
	}
	commits, err := r.log(1, hash)
	if err != nil {
		return commit{}, err
	}
	return commits[0], nil
}

// checkOrder returns the end of a sentence about the two.
func (r repository) checkOrder(good, bad commit) error {
	base, err := r.git("merge-base", good.Value, bad.Value)
	switch {
	case errors.Is(err, errNo):
		return errors.New("have no history in common; if the clone is shallow, run git fetch --unshallow")
	case err != nil:
		return fmt.Errorf("cannot be compared: %w", err)
	case good.Value == bad.Value:
		return errors.New("are the same commit")
	case base == bad.Value:
		return errors.New("are reversed: the good commit must be the older one")
	case base != good.Value:
		return fmt.Errorf("are on different branches; give the commit where they part as --good, which is %.*s",
			nameLength, base)
	}
	return nil
}

// log lists the newest first.
func (r repository) log(most int, revisions string) (commits []commit, err error) {
	output, err := r.git("rev-list", "--first-parent", fmt.Sprint("--max-count=", most), "--parents",
		"--encoding=UTF-8", "--format=>%s%x00", revisions, "--")
	if err != nil {
		return nil, err
	}
	for entry := range strings.SplitSeq(strings.TrimSuffix(output, "\x00"), "\x00") {
		header, subject, _ := strings.Cut(entry, "\n>")
		// The word commit, its hash, and those of its parents.
		words := append(strings.Fields(header), "")
		if len(words) < 3 || len(words[1]) < nameLength {
			return nil, fmt.Errorf("git rev-list printed %q, which is no commit", text.Clip(entry, 100))
		}
		revision := &pb.Revision{
			Value: words[1], Name: words[1][:nameLength], Subject: text.Clip(subject, maxSubjectLength),
		}
		commits = append(commits, commit{Revision: revision, firstParent: words[2]})
	}
	return commits, nil
}

func (r repository) git(args ...string) (string, error) {
	output, err := exec.CommandContext(r.ctx, "git", append([]string{"-C", r.dir}, args...)...).Output()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case exited && exit.ExitCode() == 1:
		return "", errNo
	case exited:
		return "", fmt.Errorf("git %s in %s: %s", args[0], r.dir, text.Line(strings.TrimSpace(string(exit.Stderr))))
	}
	return strings.TrimSpace(string(output)), err
}
