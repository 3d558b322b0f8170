package measure

import (
	"cmp"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/orchestrator/orchestrator/internal/workload/casefile"
	"github.com/orchestrator/orchestrator/plugins"
)

// caseSet is the cases of one draw.
type caseSet struct {
	Cases []casefile.Case
	// SHA256 covers the cases' ids, openings and arrivals.
	SHA256            string
	firstRequest      *plugins.Request
	sharedPrefixShare float64
	drawnFor          map[uint32]bool
}

// drawing is a draw in progress. The first of a set fills it, and a repeat for another arm is only compared with it.
type drawing struct {
	set      *caseSet
	repeats  bool
	file     *casefile.File
	prefixes prefixTree
	taken    int
	// difference is the first that a repeat has shown.
	difference string
	// fileErr is noted here as well as returned, since a workload may hide it.
	fileErr error
}

func (d *drawing) take(c *plugins.Case) error {
	handle := d.keep
	if d.repeats {
		handle = d.compare
	}
	d.fileErr = cmp.Or(d.fileErr, handle(c))
	d.taken++
	return d.fileErr
}

func (d *drawing) keep(c *plugins.Case) error {
	kept, err := d.file.Add(c)
	if err != nil {
		return err
	}
	d.set.Cases = append(d.set.Cases, kept)
	d.set.firstRequest = cmp.Or(d.set.firstRequest, c.Request)
	return d.prefixes.add(c.Request, kept)
}

func (d *drawing) compare(now *plugins.Case) error {
	if d.difference != "" || d.taken >= len(d.set.Cases) {
		return nil
	}
	was, err := d.set.Cases[d.taken].Load()
	switch {
	case err != nil:
		return err
	case was.Id != now.Id:
		d.difference = fmt.Sprintf("case %d has the id %q, then %q", d.taken+1, was.Id, now.Id)
	case !proto.Equal(was.Request, now.Request) || was.ArrivalUs != now.ArrivalUs:
		d.difference = fmt.Sprintf("the opening of case %q changed", was.Id)
	}
	return nil
}

// finish fails for a repeat that gave other cases.
func (d *drawing) finish(digest string) error {
	if !d.repeats {
		d.set.SHA256 = digest
		d.set.sharedPrefixShare = d.prefixes.sharedShare()
	}
	if digest == d.set.SHA256 {
		return nil
	}
	counts := fmt.Sprintf("%d cases, then %d", len(d.set.Cases), d.taken)
	return fmt.Errorf("it gave the arms different cases for one seed: %s", cmp.Or(d.difference, counts))
}
